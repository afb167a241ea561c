#include "forward/rules/rule_book.hpp"

namespace tupletrail::rules {

void RuleBook::replace(Rules rules) {
  const std::scoped_lock lock(mutex_);
  edition_ = {.number = number_ + 1, .rules = std::move(rules), .counters = {}};
  for (const Rule& rule : edition_.rules) {
    edition_.counters.push_back(&counters_[{rule.name, rule.action}]);
  }
  number_ = edition_.number;
}

RuleBook::Edition RuleBook::current() const {
  const std::scoped_lock lock(mutex_);
  return edition_;
}

}  // namespace tupletrail::rules
