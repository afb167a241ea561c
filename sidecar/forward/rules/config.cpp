#include "forward/rules/config.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <stdexcept>

#include "base/text.hpp"
#include "config/kafka.hpp"
#include "event/tags.hpp"
#include "forward/rules/judge.hpp"
#include "forward/rules/statement.hpp"

namespace tupletrail {
namespace {

using rules::Action;
using rules::Match;

constexpr std::size_t kLongestRuleName = 100;
constexpr std::size_t kFingerprintDigits = 16;
constexpr auto kOps = std::to_array<std::string_view>(
    {"insert", "update", "delete", "truncate", "snapshot", "schema", "admin", "erase"});

std::string name_pattern(const Value& value) {
  return value.text("a name or a list of names, in which * stands for any text");
}

std::string word_pattern(const Value& value, std::span<const std::string_view> words) {
  const std::string what = fmt::format("one or more of {}", fmt::join(words, ", "));
  std::string pattern = lower_case(value.text(what));
  if (std::ranges::none_of(words, [&](auto word) { return rules::fits(pattern, word); })) {
    value.expected(what);
  }
  return pattern;
}

std::string fingerprint(const Value& value) {
  constexpr std::string_view kWhat = "16 hex digits, as tupletrail status --noise prints them";
  std::string digits = lower_case(value.text(kWhat));
  if (digits.size() != kFingerprintDigits ||
      digits.find_first_not_of("0123456789abcdef") != std::string::npos) {
    value.expected(kWhat);
  }
  return digits;
}

std::string example(const Value& value) {
  try {
    return rules::example_fingerprint(value.text("an SQL statement"));
  } catch (const std::invalid_argument& error) {
    value.fail(error.what());
  }
}

struct Condition {
  std::string_view key;
  rules::Patterns Match::*patterns;
  std::string (*read)(const Value&);
};

constexpr auto kConditions = std::to_array<Condition>({
    {"schema", &Match::schema, name_pattern},
    {"table", &Match::table, name_pattern},
    {"op", &Match::op, [](const Value& v) { return word_pattern(v, kOps); }},
    {"changed", &Match::changed, name_pattern},
    {"changed_only", &Match::changed_only, name_pattern},
    {"login", &Match::login, name_pattern},
    {"role", &Match::role, name_pattern},
    {"actor", &Match::actor, name_pattern},
    {"application", &Match::application, name_pattern},
    {"statement_kind", &Match::statement_kind,
     [](const Value& v) { return word_pattern(v, rules::kStatementKinds); }},
    {"fingerprint", &Match::fingerprint, fingerprint},
    {"statement", &Match::fingerprint, example},
});

void read_tag_patterns(const Value& section, Match& match) {
  if (section.is_blank() || section.entries().empty()) {
    section.fail("expected tags and their values, such as {tenant_id: 42}");
  }
  for (const Value& tag : section.entries()) {
    if (!event::is_tag_name(tag.key())) {
      tag.fail("expected a tag's name: 1 to 63 bytes, without =");
    }
    if (tag.items().empty()) {
      tag.fail("expected at least one value");
    }
    for (const Value& item : tag.items()) {
      match.tags[std::string(tag.key())].push_back(
          item.text("a value or a list of values, in which * stands for any text"));
    }
  }
}

// Whatever could be a slip is refused, because a condition that is lost drops more events.
Match read_match(const Value& section) {
  if (section.is_blank()) {
    section.fail("expected conditions, or {} to match every event");
  }
  Match match;
  for (const Value& value : section.entries()) {
    if (value.key() == "tags") {
      read_tag_patterns(value, match);
      continue;
    }
    const auto* condition = std::ranges::find(kConditions, value.key(), &Condition::key);
    if (condition == kConditions.end()) {
      std::vector<std::string> keys(kConditions.size());
      std::ranges::transform(kConditions, keys.begin(), &Condition::key);
      keys.emplace_back("tags");
      refuse_unknown_key(section, value, keys);
    }
    if (value.items().empty()) {
      value.fail("expected at least one value");
    }
    for (const Value& item : value.items()) {
      (match.*condition->patterns).push_back(condition->read(item));
    }
  }
  return match;
}

std::string rule_name(const Value& value) {
  constexpr std::string_view kWhat =
      "a name of up to 100 ASCII letters, digits, spaces, dots, dashes and underscores";
  std::string name = value.text(kWhat);
  if (name.empty() || name.size() > kLongestRuleName ||
      lower_case(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789 .-_") !=
          std::string::npos) {
    value.expected(kWhat);
  }
  return name;
}

void check_rule(const rules::Rule& rule, const Value& item) {
  const std::vector<Value> entries = item.entries();
  for (const char* key : {"name", "match", "action"}) {
    if (std::ranges::count(entries, key, &Value::key) == 0) {
      item.fail(fmt::format(R"(this rule has no "{}")", key));
    }
  }
  if (rule.topic.empty() == (rule.action == Action::kRoute)) {
    item.fail(rule.topic.empty() ? R"(action route needs a "topic")"
                                 : R"(only action route takes a "topic")");
  }
  for (const char* op : {"schema", "admin", "erase"}) {
    const bool is_named = std::ranges::count(rule.match.op, op) > 0;
    if (is_named && rule.action == Action::kDrop) {
      item.fail(fmt::format("{} events are never dropped", op));
    }
    if (is_named && rule.action == Action::kRoute && std::string_view(op) != "schema") {
      item.fail(fmt::format("{} events are never routed, since every collector needs them", op));
    }
  }
}

rules::Rule read_rule(const Value& item) {
  rules::Rule rule;
  for (const Value& value : item.entries()) {
    if (value.key() == "name") {
      rule.name = rule_name(value);
    } else if (value.key() == "match") {
      rule.match = read_match(value);
    } else if (value.key() == "action") {
      rule.action = value.one_of<Action>(
          {{"keep", Action::kKeep}, {"drop", Action::kDrop}, {"route", Action::kRoute}});
    } else if (value.key() == "topic") {
      rule.topic = read_topic(value);
    } else if (value.key() == "tags" ||
               std::ranges::count(kConditions, value.key(), &Condition::key) > 0) {
      value.fail(R"(unknown key here; it belongs under "match")");
    } else {
      refuse_unknown_key(item, value, {"name", "match", "action", "topic"});
    }
  }
  check_rule(rule, item);
  return rule;
}

rules::Rules read_rules(const Value& section) {
  rules::Rules rules;
  std::map<std::string, int> first_lines;
  for (const Value& item : section.is_blank() ? std::vector<Value>() : section.items()) {
    if (rules.size() == rules::kMaxRules) {
      item.fail(fmt::format("more than the limit of {} rules", rules::kMaxRules));
    }
    const std::string& name = rules.emplace_back(read_rule(item)).name;
    if (const auto [first, is_new] = first_lines.emplace(name, item.line()); !is_new) {
      item.fail(fmt::format(R"(the rule on line {} is named "{}" too)", first->second, name));
    }
  }
  return rules;
}

}  // namespace

ConfigKeys rules_keys(rules::Rules& rules) {
  return {{"rules", [&](const Value& v) { rules = read_rules(v); }}};
}

}  // namespace tupletrail
