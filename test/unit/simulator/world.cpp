#include "world.hpp"

#include <algorithm>
#include <utility>

namespace tupletrail::simulator {
namespace {

constexpr int kRows = 24;
constexpr int kWriters = 3;

bool locked_by_another(const Database& database, std::uint64_t xid, int row) {
  return std::ranges::any_of(database.running, [&](const auto& entry) {
    return entry.first != xid && std::ranges::count(entry.second.events, row, &Event::row) > 0;
  });
}

}  // namespace

void World::tick() {
  if (weather == Weather::kCalm) {
    if (!database.running.empty()) {
      finish_transaction(database.oldest_xid());
    }
    return;
  }
  if (one_in(6)) {
    write();
  }
  if (one_in(20)) {
    database.end_of_wal += below(50);  // other tables and databases
  }
  if (one_in(20'000) && !std::exchange(had_slow_transaction_, true)) {
    Transaction unaudited;
    unaudited.slow_to_decode = true;
    commit(unaudited);
  }
  if (one_in(40)) {
    database.outbox.erase(database.outbox.begin(), database.outbox.upper_bound(database.watermark));
  }
  if (one_in(150) && database.slot) {
    database.slot_on_disk = database.slot->confirmed;
  }
  if (one_in(600)) {
    crash();
  }
  if (weather == Weather::kDestructive && one_in(150)) {
    destroy_something();
  }
}

void World::write() {
  const int writer = below(kWriters);
  if (std::cmp_greater_equal(writer, database.running.size())) {
    database.running[database.next_xid++];
    return;
  }
  auto& [xid, transaction] = *std::next(database.running.begin(), writer);
  if (one_in(2)) {
    finish_transaction(xid);
    return;
  }
  for (int count = one_in(8) ? below(20) : 1; count > 0; --count) {
    if (const int row = below(kRows); !locked_by_another(database, xid, row)) {
      transaction.events.push_back({++database.last_seq, unique_time(), row});
    }
  }
}

void World::finish_transaction(std::uint64_t xid) {
  Transaction transaction = std::move(database.running.extract(xid).mapped());
  if (!one_in(5) && !transaction.events.empty()) {
    commit(std::move(transaction));
  }
}

void World::commit(Transaction transaction) {
  // A commit may begin exactly where the one before it ends.
  transaction.commit = {database.end_of_wal + below(2), unique_time()};
  transaction.end = database.end_of_wal = transaction.commit.lsn + 2;
  if (database.publication_right) {
    transaction.publication = database.publication;
  }
  for (Event& event : transaction.events) {
    event.committed_at = transaction.commit.time;
    database.outbox[event.seq] = event;
    database.history.push_back(event);
  }
  database.wal.push_back(std::move(transaction));
}

Timestamp World::unique_time() {
  return Timestamp(std::chrono::microseconds(unique_number()));
}

void World::crash() {
  ++connection_epoch;
  slot_in_use = false;
  database.running.clear();
  if (database.slot) {
    database.slot->confirmed = database.slot_on_disk;
  }
}

void World::destroy_something() {
  switch (below(9)) {
    case 0:
      crash();
      database.slot.reset();
      break;
    case 1:
      if (database.slot) {
        crash();
        database.slot->invalidated = true;
      }
      break;
    case 2:
      if (!slot_in_use && !lsns_ambiguous) {  // advanced, or dropped and made again
        database.slot = {.confirmed = database.slot_on_disk = database.end_of_wal};
      }
      break;
    case 3:
      database.publication = static_cast<int>(unique_number());
      database.publication_right = !database.publication_right;
      break;
    case 4:
      kafka.position.reset();
      break;
    case 5:
    case 6:
      backup_ = database;
      break;
    default:
      restore_backup();
  }
}

void World::restore_backup() {
  const auto timeline = static_cast<std::uint32_t>(unique_number() + 1);
  database = std::exchange(backup_, std::nullopt).value_or(database);
  crash();
  switch (below(4)) {
    case 0:  // from a dump, or by pg_upgrade
      database.system_id = unique_number() + 1;
      database.end_of_wal = 100;
      database.wal.clear();
      database.slot.reset();
      break;
    case 1:  // from a disk snapshot
      lsns_ambiguous = true;
      break;
    default:  // a standby is promoted, with or without a failover slot
      database.timeline_ends[std::exchange(database.timeline, timeline)] = database.end_of_wal;
      if (one_in(2)) {
        database.slot.reset();
      }
  }
}

}  // namespace tupletrail::simulator
