// A rule as the configuration gives it. docs/rules.md describes them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tupletrail::rules {

inline constexpr std::size_t kMaxRules = 1000;

enum class Action : std::uint8_t { kKeep, kDrop, kRoute };

constexpr std::string_view action_text(Action action) {
  if (action == Action::kRoute) {
    return "route";
  }
  return action == Action::kDrop ? "drop" : "keep";
}

// Any one must fit; an empty list asks for nothing. In a pattern, * stands for any text.
using Patterns = std::vector<std::string>;

struct Match {
  Patterns schema;
  Patterns table;
  Patterns op;
  Patterns changed;
  Patterns changed_only;
  Patterns login;
  Patterns role;
  Patterns actor;
  Patterns application;
  Patterns statement_kind;
  Patterns fingerprint;
  std::map<std::string, Patterns> tags;  // by name
};

struct Rule {
  std::string name;
  Match match;
  Action action = Action::kKeep;
  std::string topic;  // for kRoute; a template, as kafka.topic is
};

using Rules = std::vector<Rule>;

}  // namespace tupletrail::rules
