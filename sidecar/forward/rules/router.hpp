// Says which topic an event goes to, under the rules that are in force.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "event/topic.hpp"
#include "forward/rules/judge.hpp"
#include "forward/rules/rule_book.hpp"

namespace tupletrail::rules {

struct TopicName {
  std::string name;
  std::string spare;  // see TopicTemplate::spare

  bool operator<(const TopicName& other) const { return name < other.name; }
};

struct Verdict {
  const TopicName* topic;             // null to drop the event; lasts until the next call
  Counter* counter;                   // of the rule that matched, if any
  const std::string* rule = nullptr;  // its name; lasts until the next call
};

// Where events of a table may go: to `topic`, or where rules route them. For an empty `table`,
// those topics that are the same for all tables.
std::set<TopicName> possible_topics(const Rules& rules, std::string_view topic,
                                    std::string_view source, std::string_view schema,
                                    std::string_view table);

class Router {
 public:
  Router(const RuleBook& book, std::string_view topic, std::string_view source);

  // It takes up the book's new rules, but not between two events of one transaction.
  Verdict route(const event::Row& row, OriginReader& origins);

 private:
  class Topics {
   public:
    Topics(std::string_view pattern, std::string_view source);
    const TopicName& name_for(const event::Row& row);

   private:
    event::TopicTemplate template_;
    TopicName only_name_;
    std::string table_key_;
    Memo<TopicName> names_;
  };

  void take_up_rules();

  const RuleBook& book_;
  std::string source_;
  Topics default_topics_;
  std::int64_t txid_ = 0;
  RuleBook::Edition edition_;
  std::unique_ptr<Judge> judge_;
  std::deque<Topics> rule_topics_;
};

}  // namespace tupletrail::rules
