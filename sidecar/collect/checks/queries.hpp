// The SQL of the scheduled checks.
#pragma once

#include <string>
#include <vector>

#include "collect/checks/check.hpp"

namespace tupletrail::checks {

struct Mirror {
  std::string source;
  Table table;           // at the source
  std::string relation;  // in the store, ready for SQL
  std::vector<std::string> key;
};

// The columns that a check needs in its own table, and in the one that it compares with.
std::vector<std::string> own_columns(const Check& check);
std::vector<std::string> other_columns(const Agreement& rule);

// One value.
std::string aggregate_query(const Aggregate& rule, const Mirror& mirror);
// Each table's total, and whether they agree.
std::string totals_query(const Agreement& rule, const Mirror& own, const Mirror& other);

// These give a row for each violation: its `identity` and `detail`, the `key` of a row that has it,
// and `suspects` for trail.cause_among.
std::string duplicates_query(const Unique& rule, const Mirror& mirror);
std::string mismatches_query(const Agreement& rule, const Mirror& own, const Mirror& other);
// Reads kUsersRows. `mirror` is null for a check that names no table.
std::string users_rows_query(const Mirror* mirror);

inline constexpr const char* kUsersRows = "tupletrail_check";

}  // namespace tupletrail::checks
