// A data-quality check, as the configuration defines it.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "collect/checks/condition.hpp"
#include "collect/checks/measure.hpp"

namespace tupletrail::checks {

struct Table {
  std::string schema;
  std::string name;

  [[nodiscard]] std::string qualified() const { return schema + "." + name; }
  auto operator<=>(const Table&) const = default;
};

// A row that meets all of `when` must meet all of `then`.
struct RowRule {
  std::vector<Condition> when;
  std::vector<Condition> then;
};

struct MaxChange {
  std::string column;
  std::string percent;
};

struct Unique {
  std::vector<std::string> columns;
};

struct Aggregate {
  enum class Function : std::uint8_t { kRowCount, kSum, kAverage, kMinimum, kMaximum };

  Function function = Function::kRowCount;
  std::string column;  // empty for a row count
  Bounds bounds;
};

// The first of each pair is a column of the check's table, and the second one of `with`.
using ColumnPairs = std::vector<std::pair<std::string, std::string>>;

struct Agreement {
  Table with;
  ColumnPairs by;
  ColumnPairs columns;
  ColumnPairs sum;  // at most one
  std::string tolerance = "0";
};

struct Query {
  std::string sql;
};

struct Check {
  std::string name;
  std::string kind;  // the key that defines it
  std::string description;
  std::string source;          // empty for every source
  std::optional<Table> table;  // only a Query may lack one
  std::variant<RowRule, MaxChange, Unique, Aggregate, Agreement, Query> rule;
  std::chrono::milliseconds every = std::chrono::hours(1);
  std::chrono::milliseconds timeout = std::chrono::minutes(1);
  std::chrono::milliseconds confirm_after = std::chrono::seconds(5);
  int keep = 10000;

  [[nodiscard]] bool scheduled() const {
    return !std::holds_alternative<RowRule>(rule) && !std::holds_alternative<MaxChange>(rule);
  }
};

using Checks = std::vector<Check>;

// What the check asks for, in words.
std::string describe(const Check& check);
std::string describe(const Aggregate& aggregate);

// As schema.table. Empty for a Query, which may read any.
std::vector<std::string> tables_read(const Check& check);

}  // namespace tupletrail::checks
