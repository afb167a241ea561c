// A model of a database with writers, of Kafka, and of what can befall them. A seed decides all.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <stdexcept>
#include <vector>

#include "forward/sink.hpp"

namespace tupletrail::simulator {

using forward::Lsn;

// What the forwarder is meant to survive.
class Fault : public std::runtime_error {
 public:
  Fault() : std::runtime_error("injected fault") {}
};

struct Event {
  std::int64_t seq = 0;
  Timestamp at;  // unique, unlike seq
  int row = 0;
  Timestamp committed_at = {};
};

struct Transaction {
  std::vector<Event> events;
  std::optional<std::int64_t> heartbeat;
  forward::CommitId commit;
  Lsn end = 0;
  std::optional<int> publication;  // the version that published it, if one did
  bool slow_to_decode = false;     // the stream is silent for over a minute, at every try
};

// All that a physical backup holds.
struct Database {
  std::uint64_t system_id = 1;
  std::uint32_t timeline = 1;
  std::map<std::uint32_t, Lsn> timeline_ends;
  Lsn end_of_wal = 100;
  std::int64_t last_seq = 0;
  std::uint64_t next_xid = 1;
  std::map<std::uint64_t, Transaction> running;
  std::vector<Transaction> wal;
  std::map<std::int64_t, Event> outbox;
  std::vector<Event> history;  // every committed event, dropped by retention or not

  int publication = 0;
  bool publication_right = false;
  std::optional<source::Slot> slot;
  Lsn slot_on_disk = 0;
  std::int64_t watermark = 0;
  std::int64_t generation = 0;

  [[nodiscard]] std::uint64_t oldest_xid() const {
    return running.empty() ? next_xid : running.begin()->first;
  }
};

struct Record {
  std::optional<event::RefillNotice> notice;
  Event event;
};

struct Kafka {
  std::vector<Record> log;
  std::set<Timestamp> events;
  std::optional<forward::Position> position;
};

// kPassing faults never cost the slot or the position, so they are no excuse for a refill.
enum class Weather : std::uint8_t { kPassing, kDestructive, kCalm };

class World {
 public:
  explicit World(std::uint64_t seed) : random_(seed) {}

  int below(int bound) { return static_cast<int>(random_() % static_cast<unsigned>(bound)); }
  bool one_in(int count) { return below(count) == 0; }
  bool fault_one_in(int count) { return weather != Weather::kCalm && one_in(count); }
  std::int64_t unique_number() { return ++counter_; }
  Timestamp unique_time();

  // Lets writers, retention and bad luck do a little.
  void tick();
  void finish_transaction(std::uint64_t xid);
  void commit(Transaction transaction);

  forward::Time now{std::chrono::hours(1)};
  Database database;
  Kafka kafka;
  Weather weather = Weather::kPassing;
  int connection_epoch = 0;  // a connection from an earlier one is broken
  bool slot_in_use = false;
  // After a restore that keeps the timeline, an LSN means two things until a position is stored.
  bool lsns_ambiguous = false;

 private:
  void write();
  void destroy_something();
  void crash();
  void restore_backup();

  std::mt19937_64 random_;
  std::int64_t counter_ = 0;
  bool had_slow_transaction_ = false;
  std::optional<Database> backup_;
};

}  // namespace tupletrail::simulator
