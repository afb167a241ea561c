// Whose record it is, as far as text that may be broken or cut short tells.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "clients/postgres/connection.hpp"

namespace tupletrail::store {

inline constexpr std::string_view kSubjectColumns =
    "source, schema_name, table_name, table_id, seq";

struct Subject {
  std::optional<std::string> id;
  std::optional<std::string> source;
  std::optional<std::string> schema;
  std::optional<std::string> table;
  std::optional<std::int64_t> table_id;
  std::optional<std::int64_t> seq;

  // Takes what is still unknown from the top level of an event or of a record's key.
  Subject& read(std::string_view json);

  // SQL for kSubjectColumns.
  [[nodiscard]] std::string values(const postgres::Connection& connection) const;
};

// Reads no further than the field. Empty if there is none.
std::string source_of(std::string_view json);

}  // namespace tupletrail::store
