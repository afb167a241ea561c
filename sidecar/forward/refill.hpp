// Publishes the outbox above a watermark from a temporary slot's snapshot.
#pragma once

#include <cstdint>

#include "forward/pacer.hpp"
#include "forward/sink.hpp"
#include "forward/wait.hpp"

namespace tupletrail::forward {

class Refill {
 public:
  // `start` is of a generation that has just begun. Waits for the transactions that are running.
  Refill(source::Source& source, Sink& sink, const Limits& limits, Position start);

  Wait step(Time now);

  // Kafka holds all of the snapshot and position(), so the slot may be kept.
  [[nodiscard]] bool done() const;
  [[nodiscard]] const Position& position() const { return position_; }
  [[nodiscard]] std::uint64_t events() const { return events_; }

 private:
  void read(Time now);

  source::Source& source_;
  Sink& sink_;
  Pacer pacer_;
  Position position_;
  Position in_flight_;
  std::int64_t final_seq_;  // no event up to it can commit after the snapshot
  std::uint64_t events_ = 0;
};

}  // namespace tupletrail::forward
