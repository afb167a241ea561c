#include "source/slots.hpp"

#include "source/preflight.hpp"

namespace tupletrail::source {
namespace {

constexpr const char* kSlotBeyondLimit = R"(
    SELECT slot_name, active_pid, bytes::bigint
    FROM pg_replication_slots, pg_wal_lsn_diff(pg_current_wal_lsn(), restart_lsn) AS bytes
    WHERE database = current_database() AND plugin = 'pgoutput' AND bytes > $3
        AND (slot_name = $1 OR temporary AND active_pid = $2 AND slot_name ^@ 'tupletrail_refill_'))";

// From PostgreSQL 17 on, a standby may have a synchronized copy, which follows the primary's.
constexpr const char* kDropLeftoverSlot = R"(
    SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots AS s
    WHERE slot_name = $1 AND database = current_database() AND plugin = 'pgoutput' AND NOT active
        AND to_jsonb(s) ->> 'synced' IS DISTINCT FROM 'true' AND pg_is_in_recovery()
        AND $2 = (SELECT system_identifier FROM pg_control_system()))";

}  // namespace

std::optional<std::int64_t> give_up_slot_beyond(postgres::Connection& connection,
                                                const std::string& forwarder,
                                                std::int64_t walsender_pid,
                                                std::int64_t most_bytes) {
  const postgres::Result slot = connection.query(
      kSlotBeyondLimit,
      {slot_name(forwarder), std::to_string(walsender_pid), std::to_string(most_bytes)});
  if (slot.rows() == 0) {
    return std::nullopt;
  }
  if (const auto user = slot.nullable_text(0, 1)) {
    connection.query("SELECT pg_terminate_backend($1, 2000)", {*user});
  }
  // A temporary one goes with its session.
  connection.query(
      "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots "
      "WHERE slot_name = $1 AND NOT temporary",
      {slot.text(0, 0)});
  return slot.integer(0, 2);
}

bool drop_slot_on_standby(postgres::Connection& primary, postgres::Connection& other,
                          const std::string& forwarder) {
  const std::string cluster =
      primary.query("SELECT system_identifier FROM pg_control_system()").text(0, 0);
  return other.query(kDropLeftoverSlot, {slot_name(forwarder), cluster}).rows() > 0;
}

}  // namespace tupletrail::source
