// All that a forwarder asks of PostgreSQL. The simulator stands in for it.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "source/pgoutput.hpp"
#include "source/tables.hpp"

namespace tupletrail::source {

struct ForwarderStatus {
  std::int64_t watermark = 0;
  std::int64_t generation = 0;
  std::string publication;  // empty if it is missing or wrong
  std::int64_t last_seq = 0;
  std::uint64_t oldest_xid = 0;  // no transaction below it is running
  Timestamp asked_at = {};       // by the server's clock, before all else was read
  Lsn wal_inserted = 0;          // every commit so far ends at or before it, flushed or not
};

struct Slot {
  Lsn confirmed = 0;
  bool invalidated = false;
};

struct SourceFacts {
  std::uint64_t system_id = 0;
  std::uint32_t timeline = 0;
  std::map<std::uint32_t, Lsn> timeline_ends;  // where this history left each earlier timeline
  Lsn end_of_wal = 0;
  ForwarderStatus status;
  std::optional<Slot> slot;
};

// Every transaction that holds a seq up to `seq` has an id below `xid`.
struct SeqSample {
  std::int64_t seq = 0;
  std::uint64_t xid = 0;
};

// The events above `watermark` that have a seq up to `last_seq`, or were written before `began_at`.
// The latter add something only if someone has set the sequence back.
struct RefillRange {
  std::int64_t watermark = 0;
  std::int64_t last_seq = 0;
  Timestamp began_at;
};

struct WatermarkUpdate {
  std::int64_t generation = 0;
  std::string publication;
  std::int64_t watermark = 0;
};

// Any method may throw, before or after it has taken effect.
class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  // Registers the forwarder and mends the publication before it looks.
  virtual SourceFacts inspect() = 0;
  virtual bool holds(const EventId& event) = 0;
  virtual std::vector<Table> audited_tables() = 0;

  virtual void drop_slot() = 0;
  virtual void begin_generation(std::int64_t generation, std::int64_t watermark) = 0;
  // Waits for the running transactions. The slot will stream what commits from the result on.
  virtual Lsn make_temporary_slot() = 0;
  // Flushes the WAL, so that no crash takes back what has committed, and begins to read the outbox.
  virtual void open_refill(const RefillRange& range) = 0;
  virtual std::optional<event::Row> next_refill_row() = 0;
  virtual void keep_slot() = 0;

  // Returns where the slot stands, read once nobody else can move it.
  virtual Lsn start_streaming() = 0;
  // Does not wait. Throws MalformedData if the slot would fail at the same place again.
  virtual std::optional<StreamMessage> next_message() = 0;
  // How long messages are best left to gather between reads, if that makes them cheaper.
  [[nodiscard]] virtual std::optional<std::chrono::microseconds> gathering_time() const = 0;
  virtual void confirm(Lsn lsn, bool ask_for_reply) = 0;
  // Whether the server is at work on the stream, rather than waiting for WAL or for us.
  virtual bool is_decoding() = 0;

  virtual ForwarderStatus forwarder_status() = 0;
  virtual SeqSample sample_seq() = 0;
  virtual void write_heartbeat(std::int64_t nonce) = 0;
  // Has no effect unless the generation and the publication are still the database's.
  virtual void store_watermark(const WatermarkUpdate& update) = 0;
};

}  // namespace tupletrail::source
