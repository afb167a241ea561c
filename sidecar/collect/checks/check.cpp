#include "collect/checks/check.hpp"

#include <fmt/format.h>

#include <array>

namespace tupletrail::checks {
namespace {

std::string firsts(const ColumnPairs& pairs) {
  std::vector<std::string> names;
  for (const auto& pair : pairs) {
    names.push_back(pair.first);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

std::string describe(const RowRule& rule) {
  return rule.when.empty() ? demands(rule.then)
                           : fmt::format("if {}, {}", statements(rule.when), demands(rule.then));
}

std::string describe(const MaxChange& rule) {
  return fmt::format("{} must not change by more than {}%", rule.column, rule.percent);
}

std::string describe(const Unique& rule) {
  return fmt::format("no two rows may have the same {}", fmt::join(rule.columns, " and "));
}

std::string describe(const Agreement& rule) {
  const std::string other = rule.with.qualified();
  if (!rule.sum.empty()) {
    const auto& [mine, theirs] = rule.sum.front();
    return rule.by.empty()
               ? fmt::format("the sum of {} must equal that of {} in {}", mine, theirs, other)
               : fmt::format("{} must equal the sum of {} in its rows of {}", mine, theirs, other);
  }
  if (rule.by.empty()) {
    return fmt::format("the row count must equal that of {}", other);
  }
  return fmt::format("{} must have a match in {}{}", firsts(rule.by), other,
                     rule.columns.empty() ? "" : " that agrees on " + firsts(rule.columns));
}

std::string describe(const Query& /*rule*/) {
  return "the query must return no rows";
}

}  // namespace

std::string describe(const Aggregate& aggregate) {
  constexpr std::array kSubjects{"row count", "sum of ", "average of ", "minimum of ",
                                 "maximum of "};
  return fmt::format("the {}{} must be {}", kSubjects.at(static_cast<int>(aggregate.function)),
                     aggregate.column, aggregate.bounds.words());
}

std::string describe(const Check& check) {
  return std::visit([](const auto& rule) { return describe(rule); }, check.rule);
}

std::vector<std::string> tables_read(const Check& check) {
  if (std::holds_alternative<Query>(check.rule)) {
    return {};
  }
  if (const auto* agreement = std::get_if<Agreement>(&check.rule)) {
    return {check.table->qualified(), agreement->with.qualified()};
  }
  return {check.table->qualified()};
}

}  // namespace tupletrail::checks
