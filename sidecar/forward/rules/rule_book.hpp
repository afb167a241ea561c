// The rules in force, and how many events each has matched. Any thread may use it.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "forward/rules/rule.hpp"

namespace tupletrail::rules {

using Counter = std::atomic<std::uint64_t>;

class RuleBook {
 public:
  struct Edition {
    std::uint64_t number = 0;
    Rules rules;
    std::vector<Counter*> counters;  // one for each rule; they last as long as the book
  };

  RuleBook() = default;
  explicit RuleBook(Rules rules) { replace(std::move(rules)); }

  // A rule with the name and action of an earlier one goes on with its count.
  void replace(Rules rules);

  [[nodiscard]] Edition current() const;
  [[nodiscard]] std::uint64_t current_number() const { return number_; }

 private:
  mutable std::mutex mutex_;
  std::atomic<std::uint64_t> number_{0};
  Edition edition_;
  std::map<std::pair<std::string, Action>, Counter> counters_;
};

}  // namespace tupletrail::rules
