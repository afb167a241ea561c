// The rows of audit.status().
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "clients/postgres/connection.hpp"

namespace tupletrail::source {

struct StatusRow {
  std::string kind;
  std::string name;
  std::string state;
  std::int64_t seq = 0;
  double age_seconds = 0;
  std::optional<std::int64_t> bytes;
  std::string detail;
  std::string hint;
  std::string json;  // all of the above that has a value
};

struct StatusReport {
  std::vector<StatusRow> rows;

  // Null if there is no such row.
  const StatusRow* find(std::string_view kind, std::string_view name = "") const;
};

// If the extension or a privilege is missing, the postgres::Error says what to run.
StatusReport read_status(postgres::Connection& connection);

// The same as parts of the API's pipeline: kind, name, state, healthy, age, detail and hint.
inline constexpr std::string_view kPipelineParts = R"(
SELECT kind, name, state,
       hint IS NULL AND NOT (kind = 'forwarder' AND coalesce(age > '1 minute', false)),
       age, detail, hint
FROM audit.status())";

}  // namespace tupletrail::source
