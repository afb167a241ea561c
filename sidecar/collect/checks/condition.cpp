#include "collect/checks/condition.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <memory>
#include <set>
#include <stdexcept>

#include "base/text.hpp"
#include "collect/checks/date_format.hpp"

namespace tupletrail::checks {
namespace {

using Kind = Cell::Kind;
using OnNull = Condition::OnNull;

constexpr std::size_t kMostValuesNamed = 10;

Truth truth(bool value) {
  return value ? Truth::kTrue : Truth::kFalse;
}

Condition being(const std::string& column, const std::string& what,
                std::function<bool(const Cell&)> accepts) {
  return {column,          "is " + what,    "must be " + what,
          OnNull::kExempt, Truth::kUnknown, std::move(accepts)};
}

bool has_content(const Cell& cell) {
  static const RE2 blank(R"([\s\pZ]*)");
  static const RE2 hollow(R"(\s*(\{\s*\}|\[\s*\])?\s*)");
  return !RE2::FullMatch(cell.text, cell.kind == Kind::kJson ? hollow : blank);
}

std::string joined(const std::vector<Condition>& conditions, std::string Condition::*words) {
  std::string text;
  for (const Condition& condition : conditions) {
    text += fmt::format("{}{} {}", text.empty() ? "" : " and ", condition.column, condition.*words);
  }
  return text;
}

}  // namespace

Truth Condition::is_met_by(const Cell& cell) const {
  switch (cell.kind) {
    case Kind::kAbsent:
    case Kind::kMasked:
      return Truth::kUnknown;
    case Kind::kOpaque:
      return on_opaque;
    case Kind::kNull:
      return truth(on_null == OnNull::kHolds);
    default:
      return truth(accepts(cell));
  }
}

Truth Condition::allows(const Cell& cell) const {
  return cell.kind == Kind::kNull && on_null == OnNull::kExempt ? Truth::kTrue : is_met_by(cell);
}

Condition not_null(const std::string& column) {
  return {column,         "is not null", "must not be null",
          OnNull::kFails, Truth::kTrue,  [](const Cell&) { return true; }};
}

Condition is_null(const std::string& column) {
  return {column,         "is null",     "must be null",
          OnNull::kHolds, Truth::kFalse, [](const Cell&) { return false; }};
}

Condition not_empty(const std::string& column) {
  return {column, "is not empty", "must not be empty", OnNull::kFails, Truth::kTrue, has_content};
}

// RE2 takes time in proportion to the text, whatever the pattern.
Condition matches(const std::string& column, const std::string& pattern) {
  const auto regex = std::make_shared<const RE2>(pattern, RE2::Quiet);
  if (!regex->ok()) {
    throw std::invalid_argument("not a regular expression in RE2's syntax: " + regex->error());
  }
  return {column,
          "matches " + pattern,
          "must match " + pattern,
          OnNull::kExempt,
          Truth::kUnknown,
          [regex](const Cell& cell) { return RE2::FullMatch(cell.text, *regex); }};
}

Condition one_of(const std::string& column, const std::vector<std::string>& values) {
  if (values.empty()) {
    throw std::invalid_argument("expected at least one value");
  }
  const std::string what =
      values.size() > kMostValuesNamed
          ? fmt::format("one of {} values", values.size())
          : fmt::format("{}{}", values.size() > 1 ? "one of " : "", fmt::join(values, ", "));
  return being(column, what, [known = std::set(values.begin(), values.end())](const Cell& cell) {
    const auto is_other_spelling = [&](const std::string& value) {
      return cell.kind == Kind::kNumber ? same_number(cell.text, value)
                                        : cell.text == lower_case(value);
    };
    const bool has_spellings = cell.kind == Kind::kNumber || cell.kind == Kind::kBoolean;
    return known.contains(cell.text) ||
           (has_spellings && std::ranges::any_of(known, is_other_spelling));
  });
}

Condition within(const std::string& column, const Bounds& bounds) {
  return being(column, bounds.words(),
               [bounds](const Cell& cell) { return bounds.contain(cell.text); });
}

Condition dated_as(const std::string& column, const std::string& format) {
  return being(column, "a date written as " + format,
               [dates = DateFormat(format)](const Cell& cell) { return dates.accepts(cell.text); });
}

std::string statements(const std::vector<Condition>& conditions) {
  return joined(conditions, &Condition::statement);
}

std::string demands(const std::vector<Condition>& conditions) {
  return joined(conditions, &Condition::demand);
}

}  // namespace tupletrail::checks
