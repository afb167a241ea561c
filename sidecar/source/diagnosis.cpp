#include "source/diagnosis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "source/advice.hpp"
#include "source/preflight.hpp"
#include "source/status.hpp"

namespace tupletrail::source {
namespace {

using Level = Finding::Level;

constexpr auto kAnswerTimeout = std::chrono::seconds(30);

// Each row is a finding: whether it fails, the detail, and the fix if it does. `given` holds the
// slot's name.
struct Check {
  const char* name;
  Level if_failed;
  const char* sql;
};

constexpr auto kChecks = std::to_array<Check>({
    {"server", Level::kProblem, R"(
        SELECT current_setting('server_version_num')::int < 150000,
            format('PostgreSQL %s, database %I, role %I',
                   split_part(current_setting('server_version'), ' ', 1), current_database(), current_user),
            'Upgrade to PostgreSQL 15 or later.')"},
    {"encryption", Level::kWarning, R"(
        SELECT NOT ssl AND NOT is_local,
            CASE WHEN ssl THEN 'the connection uses ' || version
                 WHEN is_local THEN 'the connection is local, without TLS'
                 ELSE 'events cross the network without TLS' END,
            'Add sslmode=verify-full and sslrootcert to source.postgres.'
        FROM pg_stat_ssl, coalesce(inet_client_addr() <<= ANY ('{127.0.0.0/8,::1}'), true) AS is_local
        WHERE pid = pg_backend_pid())"},
    {"superuser", Level::kWarning, R"(
        SELECT true, format('role %I is a superuser, which forwarding does not need', rolname),
            'Run CREATE ROLE tupletrail LOGIN REPLICATION; SELECT audit.allow(''tupletrail'', ''forward''); and connect as it.'
        FROM pg_roles WHERE rolname = current_user AND rolsuper)"},
    {"max_replication_slots", Level::kProblem, R"(
        SELECT most - others < 2,
            format('others use %s of %s replication slots; a refill needs 2', others, most),
            format('Run ALTER SYSTEM SET max_replication_slots = %s; and restart PostgreSQL.', others + 4)
        FROM CAST(current_setting('max_replication_slots') AS int) AS most,
            (SELECT count(*) AS others FROM pg_replication_slots, given
             WHERE slot_name <> given.slot AND NOT temporary) AS used)"},
    {"max_wal_senders", Level::kProblem, R"(
        SELECT others >= most, format('others use %s of %s WAL senders', others, most),
            format('Run ALTER SYSTEM SET max_wal_senders = %s; and restart PostgreSQL.', others + 4)
        FROM CAST(current_setting('max_wal_senders') AS int) AS most,
            (SELECT count(*) AS others FROM pg_stat_replication
             WHERE NOT starts_with(application_name, 'tupletrail')) AS used)"},
    // Only recent minor releases have this setting.
    {"output_plugin_libraries", Level::kProblem, R"(
        SELECT true, 'the server does not allow the output plugin pgoutput',
            'Add pgoutput to output_plugin_libraries, and reload PostgreSQL.'
        FROM pg_settings WHERE name = 'output_plugin_libraries' AND setting !~ '\mpgoutput\M')"},
    {"max_slot_wal_keep_size", Level::kWarning, R"(
        SELECT cap = '-1',
            CASE cap WHEN '-1' THEN 'nothing limits the WAL that is kept while the forwarder is away'
                     ELSE format('a slot may keep %s of WAL', cap) END,
            'Run ALTER SYSTEM SET max_slot_wal_keep_size = ''10GB''; SELECT pg_reload_conf(); with a size '
            'that the disk can spare. It binds every slot; past it, the forwarder refills and loses nothing.'
        FROM current_setting('max_slot_wal_keep_size') AS cap)"},
});

void run(postgres::Connection& connection, const Check& check, const std::string& forwarder,
         Findings& findings) {
  const postgres::Result result =
      connection.query(fmt::format("WITH given AS (SELECT $1::text AS slot) {}", check.sql),
                       {source::slot_name(forwarder)});
  for (int row = 0; row < result.rows(); ++row) {
    const bool failed = result.nullable_text(row, 0) == "t";
    findings.push_back({failed ? check.if_failed : Level::kOk, check.name, result.text(row, 1),
                        failed ? result.text(row, 2) : ""});
  }
}

// Returns whether the extension can be asked for more.
bool check_requirements(postgres::Connection& connection, const std::string& forwarder,
                        Findings& findings) {
  const std::vector<Finding> unmet = preflight(connection, forwarder);
  findings.insert(findings.end(), unmet.begin(), unmet.end());
  if (unmet.empty()) {
    findings.push_back(
        {Level::kOk, "requirements", "wal_level, the extension and the role allow forwarding"});
  }
  return std::ranges::none_of(unmet, [](const Finding& finding) {
    return finding.check == "extension" || finding.check == "version" ||
           finding.check == "privileges";
  });
}

// pg_hba.conf and the server's free senders have a say that no query shows.
void check_replication_login(const std::string& conninfo, Findings& findings) {
  if (std::ranges::count(findings, Level::kProblem, &Finding::level) > 0) {
    return;
  }
  try {
    const postgres::Connection connection({.conninfo = conninfo, .replication = true});
  } catch (const postgres::Error& error) {
    findings.push_back(
        {Level::kProblem, "replication", error.what(),
         "Connect straight to the server, not through a pooler, and leave a WAL sender free."});
  }
}

std::vector<Table> check_trail(postgres::Connection& connection, Findings& findings) {
  for (const StatusRow& row : read_status(connection).rows) {
    findings.push_back({row.hint.empty() ? Level::kOk : Level::kWarning, row.kind,
                        row.name.empty() ? row.detail : row.name + ": " + row.detail, row.hint});
  }
  check_advice(connection, findings);
  return audited_tables(connection);
}

}  // namespace

std::vector<Table> diagnose(const std::string& conninfo, const std::string& forwarder,
                            Findings& findings) {
  try {
    postgres::Connection connection({.conninfo = conninfo, .timeout = kAnswerTimeout});
    for (const Check& check : kChecks) {
      run(connection, check, forwarder, findings);
    }
    const bool readable = check_requirements(connection, forwarder, findings);
    check_replication_login(conninfo, findings);
    if (readable) {
      return check_trail(connection, findings);
    }
  } catch (const postgres::Error& error) {
    findings.push_back({Level::kProblem, "postgres", error.what(),
                        "Check source.postgres, that the primary runs, and its pg_hba.conf."});
  }
  return {};
}

}  // namespace tupletrail::source
