// What can be asked of one column's value.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "collect/checks/measure.hpp"

namespace tupletrail::checks {

// What an event says of one value.
struct Cell {
  enum class Kind : std::uint8_t {
    kAbsent,
    kMasked,
    kOpaque,  // not null, but too long or not UTF-8
    kNull,
    kBoolean,
    kNumber,
    kString,
    kJson,  // an array, an object, or a column in text form
  };

  Kind kind = Kind::kAbsent;
  std::string text = {};   // a string without its quotes
  std::string shown = {};  // as JSON, cut short
};

enum class Truth : std::uint8_t { kFalse, kUnknown, kTrue };

struct Condition {
  // What null gives. Where it is exempt it breaks no demand, and meets no "if".
  enum class OnNull : std::uint8_t { kFails, kExempt, kHolds };

  std::string column;
  std::string statement;  // "is not null"
  std::string demand;     // "must not be null"
  OnNull on_null = OnNull::kExempt;
  Truth on_opaque = Truth::kUnknown;
  std::function<bool(const Cell&)> accepts;

  [[nodiscard]] Truth is_met_by(const Cell& cell) const;
  [[nodiscard]] Truth allows(const Cell& cell) const;
};

// These throw std::invalid_argument.
Condition not_null(const std::string& column);
Condition is_null(const std::string& column);
Condition not_empty(const std::string& column);
Condition matches(const std::string& column, const std::string& pattern);
Condition one_of(const std::string& column, const std::vector<std::string>& values);
Condition within(const std::string& column, const Bounds& bounds);
Condition dated_as(const std::string& column, const std::string& format);

// "a is null and b is at least 1", and "a must be null and b must be at least 1".
std::string statements(const std::vector<Condition>& conditions);
std::string demands(const std::vector<Condition>& conditions);

}  // namespace tupletrail::checks
