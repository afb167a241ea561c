#include "source/forwarder.hpp"

#include <fmt/core.h>

#include "clients/postgres/session.hpp"
#include "clients/postgres/sql.hpp"
#include "source/preflight.hpp"

namespace tupletrail::source {
namespace {

// Extension 0.1.0 has two advisory locks with fixed keys, which any role can take.
constexpr const char* kStrangerWithLock = R"(
    SELECT format('role %I (pid %s, application %L)', a.usename, a.pid, a.application_name)
    FROM pg_locks AS l JOIN pg_stat_activity AS a USING (pid)
    WHERE (SELECT extversion FROM pg_extension WHERE extname = 'tupletrail') LIKE '0.1.%'
        AND l.locktype = 'advisory' AND l.granted AND a.datname = current_database()
        AND (l.classid = 1953788977 OR l.classid = 1953788978 AND l.mode = 'ExclusiveLock')
        AND l.objid = hashtext({})::oid AND l.objsubid = 2 AND l.pid <> pg_backend_pid()
        AND NOT has_function_privilege(a.usesysid, 'audit_internal.try_to_lead(text)', 'EXECUTE'))";

void refuse_strangers(postgres::Connection& connection, const std::string& forwarder) {
  const postgres::Result stranger =
      connection.query(fmt::format(kStrangerWithLock, connection.literal(forwarder)));
  if (stranger.rows() > 0) {
    throw postgres::Error(
        fmt::format("{} holds this forwarder's advisory lock; end that session, or run ALTER "
                    "EXTENSION tupletrail UPDATE, after which no other role can take it",
                    stranger.text(0, 0)));
  }
}

}  // namespace

// All that a forwarder writes is safe to lose in a crash, so it waits for no disk or standby. The
// limit frees a snapshot that a frozen instance holds, if no other comes to do it.
postgres::Connection open_forwarder_session(postgres::Options options) {
  options.settings = {{"synchronous_commit", "off"},
                      {"idle_in_transaction_session_timeout", "2min"}};
  return postgres::open_session(options);
}

void register_forwarder(postgres::Connection& connection, const std::string& forwarder) {
  connection.query(fmt::format(
      "SET LOCAL synchronous_commit = local; SELECT audit_internal.register_forwarder({})",
      connection.literal(forwarder)));
}

SealingFacts register_sealing(const postgres::Options& options, const std::string& forwarder,
                              const std::string& source, bool is_sealing) {
  postgres::Connection connection = open_forwarder_session(options);
  const bool knows_seals =
      !connection.query("SELECT to_regproc('audit_internal.register_sealing')").is_null(0, 0);
  const postgres::Result facts = connection.query(fmt::format(
      "SET LOCAL synchronous_commit = local; SELECT {}, {} FROM {} AS s (since, published_at)",
      postgres::time_as_number("coalesce(since, now())"), postgres::time_as_number("published_at"),
      knows_seals
          ? fmt::format("audit_internal.register_sealing({}, {}, {})",
                        connection.literal(forwarder), connection.literal(source), is_sealing)
          : "(VALUES (now(), NULL::timestamptz))"));
  const auto published_at = facts.nullable_integer(0, 1);
  return {from_unix_microseconds(facts.integer(0, 0)),
          published_at ? std::optional(from_unix_microseconds(*published_at)) : std::nullopt};
}

postgres::Election forwarder_election(const postgres::Connection& connection,
                                      const std::string& forwarder) {
  return {.try_lock =
              fmt::format("SELECT audit_internal.try_to_lead({})", connection.literal(forwarder)),
          .silence_limit = kSilenceLimit,
          // The setting can change at any reload, so it is as good a question as any.
          .ask =
              [](postgres::Connection& leader) {
                if (const auto finding = check_standby_names(leader)) {
                  throw std::runtime_error(finding->detail);
                }
              },
          .check_rival =
              [forwarder](postgres::Connection& standby) { refuse_strangers(standby, forwarder); }};
}

void enlist_session(postgres::Connection& connection, const std::string& forwarder) {
  constexpr std::string_view kLockNotAvailable = "55P03";
  try {
    connection.query(
        fmt::format("SET LOCAL lock_timeout = '1s'; SELECT audit_internal.enlist_session({})",
                    connection.literal(forwarder)));
  } catch (const postgres::Error& error) {
    if (error.sqlstate() == kLockNotAvailable) {
      refuse_strangers(connection, forwarder);
    }
    throw;
  }
}

void report_error(postgres::Connection& connection, const std::string& forwarder,
                  const std::string& server, const std::string& message,
                  std::chrono::duration<double> age) {
  if (!connection.query("SELECT to_regproc('audit_internal.report_error')").is_null(0, 0)) {
    connection.query("SELECT audit_internal.report_error($1, $2, $3, $4)",
                     {forwarder, server, message, fmt::format("{:.3f} s", age.count())});
  }
}

std::vector<std::string> maintain(postgres::Connection& connection) {
  const postgres::Result done = connection.query(
      "SELECT concat(action, ' segment ' || segment, ': ' || detail) FROM audit.maintain()");
  std::vector<std::string> lines;
  lines.reserve(done.rows());
  for (int row = 0; row < done.rows(); ++row) {
    lines.push_back(done.text(row, 0));
  }
  return lines;
}

}  // namespace tupletrail::source
