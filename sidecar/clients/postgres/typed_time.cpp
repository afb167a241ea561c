#include "clients/postgres/typed_time.hpp"

#include <fmt/core.h>

#include "base/quantity.hpp"
#include "base/text.hpp"
#include "clients/postgres/sql.hpp"

namespace tupletrail::postgres {
namespace {

// PostgreSQL would read 01/02/2026 as its DateStyle happens to say.
bool is_unambiguous(std::string_view time) {
  const bool starts_with_year = time.find_first_not_of("0123456789") == 4;
  return starts_with_year || time == "now" || time == "today" || time == "yesterday";
}

Timestamp evaluate(Connection& session, std::string_view expression, const std::string& value) {
  const std::string held =
      fmt::format("least(greatest({}, 'epoch'), '9999-12-31 23:59:59.999999Z')", expression);
  return from_unix_microseconds(
      session.query("SELECT " + time_as_number(held), {value}).integer(0, 0));
}

}  // namespace

std::optional<Timestamp> parse_typed_time(Connection& session, std::string_view typed) {
  const std::string lower = lower_case(trimmed(typed));
  const auto ago =
      parse_duration(lower.ends_with(" ago") ? lower.substr(0, lower.size() - 4) : lower);
  try {
    if (ago) {
      return evaluate(session, "now() - $1 * interval '1 ms'", std::to_string(ago->count()));
    }
    if (is_unambiguous(lower)) {
      return evaluate(session, "$1::timestamptz", std::string(typed));
    }
  } catch (const Error& error) {
    if (!error.sqlstate().starts_with("22")) {  // data exception
      throw;
    }
  }
  return std::nullopt;
}

}  // namespace tupletrail::postgres
