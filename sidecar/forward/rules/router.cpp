#include "forward/rules/router.hpp"

#include <utility>

namespace tupletrail::rules {

std::set<TopicName> possible_topics(const Rules& rules, std::string_view topic,
                                    std::string_view source, std::string_view schema,
                                    std::string_view table) {
  std::set<TopicName> names;
  const auto add = [&](std::string_view pattern) {
    if (const event::TopicTemplate topics(pattern, source); !topics.varies() || !table.empty()) {
      names.insert({topics.expand(schema, table), topics.spare(schema, table)});
    }
  };
  add(topic);
  for (const Rule& rule : rules) {
    if (rule.action == Action::kRoute && (table.empty() || may_match(rule, schema, table))) {
      add(rule.topic);
    }
  }
  return names;
}

Router::Topics::Topics(std::string_view pattern, std::string_view source)
    : template_(pattern, source),
      only_name_{template_.varies() ? "" : template_.expand("", ""), ""} {}

const TopicName& Router::Topics::name_for(const event::Row& row) {
  if (!only_name_.name.empty()) {
    return only_name_;
  }
  table_key_.assign(row.schema).append(1, '\0').append(row.table);
  return names_.get(table_key_, [&] {
    return TopicName{template_.expand(row.schema, row.table),
                     template_.spare(row.schema, row.table)};
  });
}

Router::Router(const RuleBook& book, std::string_view topic, std::string_view source)
    : book_(book), source_(source), default_topics_(topic, source) {
  take_up_rules();
}

Verdict Router::route(const event::Row& row, OriginReader& origins) {
  if (std::exchange(txid_, row.txid) != row.txid && edition_.number != book_.current_number()) {
    take_up_rules();
  }
  const std::optional<std::size_t> index = judge_->first_match(row, origins);
  if (!index) {
    return {&default_topics_.name_for(row), nullptr};
  }
  const Action action = edition_.rules[*index].action;
  Topics& topics = action == Action::kRoute ? rule_topics_[*index] : default_topics_;
  return {action == Action::kDrop ? nullptr : &topics.name_for(row), edition_.counters[*index],
          &edition_.rules[*index].name};
}

void Router::take_up_rules() {
  edition_ = book_.current();
  judge_ = std::make_unique<Judge>(edition_.rules);
  rule_topics_.clear();
  for (const Rule& rule : edition_.rules) {
    rule_topics_.emplace_back(rule.topic, source_);
  }
}

}  // namespace tupletrail::rules
