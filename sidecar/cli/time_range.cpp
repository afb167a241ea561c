#include "cli/time_range.hpp"

#include <fmt/core.h>

#include "base/exit.hpp"
#include "clients/postgres/typed_time.hpp"

namespace tupletrail {
namespace {

Timestamp read_flag(postgres::Connection& session, std::string_view flag,
                    const std::string& typed) {
  if (const auto time = postgres::parse_typed_time(session, typed)) {
    return *time;
  }
  throw UsageError(fmt::format(
      R"({}: expected a time such as "2026-12-25 10:00", or a duration such as 2h, found "{}")",
      flag, typed));
}

}  // namespace

TimeRange time_range(postgres::Connection& session, const std::optional<std::string>& since,
                     const std::optional<std::string>& until) {
  const TimeRange range{read_flag(session, "--since", since.value_or("1970-01-01")),
                        read_flag(session, "--until", until.value_or("9999-01-01"))};
  if (range.since >= range.until) {
    throw UsageError(fmt::format("--since {} is not before --until {}",
                                 time_text(range.since).view(), time_text(range.until).view()));
  }
  return range;
}

}  // namespace tupletrail
