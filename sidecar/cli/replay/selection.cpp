#include "cli/replay/selection.hpp"

#include <fmt/format.h>

#include "base/quantity.hpp"
#include "base/exit.hpp"
#include "base/text.hpp"

namespace tupletrail {
namespace {

// PostgreSQL would read 01/02/2026 as its DateStyle happens to say.
bool is_unambiguous(std::string_view time) {
  const bool starts_with_year = time.find_first_not_of("0123456789") == 4;
  return starts_with_year || time == "now" || time == "today" || time == "yesterday";
}

std::string time_literal(postgres::Connection& connection, std::string_view flag,
                         const std::string& typed) {
  const std::string lower = lower_case(trimmed(typed));
  const auto ago =
      parse_duration(lower.ends_with(" ago") ? lower.substr(0, lower.size() - 4) : lower);
  try {
    if (ago) {
      return connection
          .query("SELECT quote_literal(now() - $1 * interval '1 ms')",
                 {std::to_string(ago->count())})
          .text(0, 0);
    }
    if (is_unambiguous(lower)) {
      return connection.query("SELECT quote_literal($1::timestamptz)", {typed}).text(0, 0);
    }
  } catch (const postgres::Error& error) {
    if (!error.sqlstate().starts_with("22")) {  // data exception
      throw;
    }
  }
  throw UsageError(fmt::format(
      R"({}: expected a time such as "2026-12-25 10:00", or a duration such as 2h, found "{}")",
      flag, typed));
}

}  // namespace

TimeRange time_range(postgres::Connection& connection,
                     const std::optional<std::string>& typed_since,
                     const std::optional<std::string>& typed_until) {
  connection.query("SET TimeZone = 'UTC'; SET DateStyle = 'ISO, YMD'");
  const std::string since =
      typed_since ? time_literal(connection, "--since", *typed_since) : "'-infinity'";
  const std::string until =
      typed_until ? time_literal(connection, "--until", *typed_until) : "'infinity'";
  if (connection.query(fmt::format("SELECT {}::timestamptz >= {}", since, until)).boolean(0, 0)) {
    throw UsageError(fmt::format("--since {} is not before --until {}", since, until));
  }
  return {since, until};
}

std::string replay_condition(postgres::Connection& connection, const ReplayOptions& options) {
  const auto [since, until] = time_range(connection, options.since, options.until);
  std::string condition = fmt::format("at >= {} AND at < {}", since, until);
  if (!options.tables.empty()) {
    std::vector<std::string> names;
    names.reserve(options.tables.size());
    for (const std::string& table : options.tables) {
      names.push_back(connection.literal(table));
    }
    condition +=
        fmt::format(" AND (table_name IN ({0}) OR schema_name || '.' || table_name IN ({0}))",
                    fmt::join(names, ", "));
  }
  return condition;
}

}  // namespace tupletrail
