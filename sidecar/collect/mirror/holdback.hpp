// Kafka orders a row's events, but not a schema event, a truncate or a change of key among the
// events of other partitions. So the mirror holds an event back until all that was published
// before it has been stored and queued.
#pragma once

#include <cstdint>
#include <optional>

#include "store/caught_up.hpp"

namespace tupletrail::mirror {

class Holdback {
 public:
  using Time = store::CaughtUp::Clock::time_point;

  struct Reading {
    Time caught_up_at;           // read first
    std::int64_t committed = 0;  // trail.committed_revision(), read next
    std::int64_t drawn = 0;      // trail.last_revision(), likewise
    Time now;                    // read last
  };

  void observe(const Reading& reading) {
    if (waiting_ && !must_queue_ && reading.caught_up_at >= waiting_->now) {
      must_queue_ = reading.drawn;
    } else if (!waiting_ && reading.committed > ready_) {
      waiting_ = reading;
    }
  }

  void note_queued(std::int64_t revision) {
    if (must_queue_ && revision >= *must_queue_) {
      ready_ = waiting_->committed;
      waiting_.reset();
      must_queue_.reset();
    }
  }

  // Events up to this revision need wait no longer.
  [[nodiscard]] std::int64_t ready() const { return ready_; }

 private:
  std::int64_t ready_ = 0;
  std::optional<Reading> waiting_;
  std::optional<std::int64_t> must_queue_;
};

}  // namespace tupletrail::mirror
