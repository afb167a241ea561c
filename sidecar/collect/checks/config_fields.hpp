// The pieces that the kinds of check share in the configuration file.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "collect/checks/check.hpp"
#include "config/value.hpp"

namespace tupletrail::checks {

// A map that may hold only the keys `known`.
class Fields {
 public:
  Fields(const Value& section, const std::vector<std::string>& known);

  [[nodiscard]] const std::vector<Value>& entries() const { return entries_; }
  [[nodiscard]] const Value* find(std::string_view key) const;
  [[nodiscard]] const Value& required(std::string_view key) const;

 private:
  Value section_;
  std::vector<Value> entries_;
};

// Reports a std::invalid_argument from `make` as a mistake in `value`.
template <typename Make>
auto made_from(const Value& value, const Make& make) {
  try {
    return make();
  } catch (const std::invalid_argument& error) {
    value.fail(error.what());
  }
}

Table read_table(const Value& value);
std::string read_column(const Value& value);
std::vector<std::string> read_columns(const Value& value);
ColumnPairs read_column_pairs(const Value& value);
std::string read_amount(const Value& value);  // a number that is not negative
Bounds read_bounds(const Value& section, const Fields& fields);

const std::vector<std::string>& condition_keys();
// The key of `value` is one of condition_keys().
std::vector<Condition> read_condition(const Value& value);
// A map of one or more conditions.
std::vector<Condition> read_conditions(const Value& section);

}  // namespace tupletrail::checks
