// All that an Attempt asks of PostgreSQL and of Kafka. The simulator stands in for both. Any
// method may throw, before or after it has taken effect.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "event/refill.hpp"
#include "source/pgoutput.hpp"
#include "forward/position.hpp"

namespace tupletrail::forward {

struct TableName {
  std::string schema;
  std::string table;
};

struct Pulse {
  std::int64_t watermark = 0;
  std::int64_t generation = 0;
  std::string publication;  // empty if it is missing or wrong
  std::int64_t last_seq = 0;
  std::uint64_t oldest_xid = 0;  // no transaction below it is running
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
  Pulse pulse;
  std::optional<Slot> slot;
};

// Every transaction that holds a seq up to `seq` has an id below `xid`.
struct Mark {
  std::int64_t seq = 0;
  std::uint64_t xid = 0;
};

struct RefillSnapshot {
  Lsn lsn = 0;                   // it shows exactly what committed before this
  std::uint64_t oldest_xid = 0;  // as in Pulse
};

class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  // Registers the forwarder and mends the publication before it looks.
  virtual SourceFacts inspect() = 0;
  virtual bool holds(const EventId& event) = 0;
  virtual std::vector<TableName> audited_tables() = 0;

  virtual void drop_slot() = 0;
  virtual void begin_generation(std::int64_t generation, std::int64_t watermark) = 0;
  // Makes a temporary slot, and reads the outbox above `watermark` from its snapshot.
  virtual RefillSnapshot open_refill(std::int64_t watermark) = 0;
  virtual std::optional<event::Row> next_refill_row() = 0;
  virtual void keep_slot() = 0;

  // Returns where the slot stands, read once nobody else can move it.
  virtual Lsn start_streaming() = 0;
  // Does not wait.
  virtual std::optional<StreamMessage> next_message() = 0;
  // How long messages are best left to gather between reads, if that makes them cheaper.
  [[nodiscard]] virtual std::optional<Time::duration> gathering_time() const = 0;
  virtual void confirm(Lsn lsn, bool ask_for_reply) = 0;

  virtual Pulse pulse() = 0;
  virtual Mark mark() = 0;
  virtual void write_heartbeat(std::int64_t nonce) = 0;
  // Has no effect unless the position's generation and publication are still the database's.
  virtual void store_watermark(const Position& position) = 0;
};

// Fills one batch while it publishes another.
class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  // Fences earlier instances, then reads the position that they left.
  virtual std::optional<Position> take_over() = 0;

  // Puts the notice before any event that is added without a commit time, and in the topics
  // of `tables` even if none is.
  virtual void announce(const event::RefillNotice& notice,
                        const std::vector<TableName>& tables) = 0;
  // Returns the bytes by which the batch grew.
  virtual std::size_t add(const event::Row& row, std::optional<event::Timestamp> committed_at) = 0;

  // Starts to publish the batch, and the position with or after it. Does not wait.
  virtual void publish(const Position& position) = 0;
  // Whether Kafka holds the batch and position given last.
  virtual bool published() = 0;
};

}  // namespace tupletrail::forward
