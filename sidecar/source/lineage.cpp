#include "source/lineage.hpp"

#include <fmt/core.h>

#include <sstream>

#include "source/forwarder.hpp"

namespace tupletrail::source {
namespace {

// Real generations are positive.
constexpr std::int64_t kGenerationOfACopy = -1;

// A server runs well without the file, which a restore or pg_resetwal may not have left it.
std::string history_file(postgres::Connection& replication, std::uint32_t timeline) {
  try {
    return replication.query(fmt::format("TIMELINE_HISTORY {}", timeline)).text(0, 1);
  } catch (const postgres::Error& error) {
    if (error.sqlstate() != kUndefinedFile) {
      throw;
    }
    return {};
  }
}

}  // namespace

std::string server_id(postgres::Connection& connection) {
  return connection
      .query(
          "SELECT oid || '.' || (extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint "
          "FROM pg_database WHERE datname = current_database()")
      .text(0, 0);
}

Lineage read_lineage(postgres::Options options, const std::string& forwarder,
                     const EventId& event) {
  options.replication = true;
  postgres::Connection connection = open_forwarder_session(options);
  const postgres::Result system = connection.query("IDENTIFY_SYSTEM");
  const postgres::Result row =
      connection.query(fmt::format("SELECT coalesce(generation, 0), coalesce(watermark, 0) "
                                   "FROM audit_internal.forwarder_pulse({})",
                                   connection.literal(forwarder)));
  const auto timeline = static_cast<std::uint32_t>(system.integer(0, 1));
  return {.system_id = std::stoull(system.text(0, 0)),
          .timeline = timeline,
          .timeline_ends = timeline_ends(connection, timeline),
          .generation = row.integer(0, 0),
          .watermark = row.integer(0, 1),
          .marked_as_copy = row.integer(0, 0) == kGenerationOfACopy,
          .holds_event = outbox_holds(connection, event)};
}

void mark_as_copy(postgres::Connection& connection, const std::string& forwarder) {
  connection.query(
      "SELECT audit_internal.begin_generation($1, $2, watermark) "
      "FROM audit_internal.forwarder_pulse($1) WHERE generation <> $2",
      {forwarder, std::to_string(kGenerationOfACopy)});
}

// Each line of the history file holds a timeline, the LSN where it was left, and a reason.
std::map<std::uint32_t, Lsn> timeline_ends(postgres::Connection& replication,
                                           std::uint32_t timeline) {
  std::map<std::uint32_t, Lsn> ends;
  std::istringstream lines(timeline > 1 ? history_file(replication, timeline) : "");
  for (std::string line; std::getline(lines, line);) {
    std::uint32_t earlier = 0;
    if (std::string end; std::istringstream(line) >> earlier >> end) {
      ends[earlier] = parse_lsn(end).value_or(0);
    }
  }
  return ends;
}

bool outbox_holds(postgres::Connection& connection, const EventId& event) {
  return connection
      .query(fmt::format("SELECT EXISTS (SELECT FROM audit.outbox WHERE seq = {} AND at = '{}')",
                         event.seq, time_text(event.at).view()))
      .boolean(0, 0);
}

}  // namespace tupletrail::source
