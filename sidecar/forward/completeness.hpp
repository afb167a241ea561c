// Finds the time up to which a position holds every event, without a write to the database.
#pragma once

#include <deque>
#include <optional>

#include "forward/position.hpp"

namespace tupletrail::forward {

// What had committed when a status was read lies below both its seq and its LSN, so a position
// need only pass one of them. Neither would do alone: an open transaction holds the watermark
// back, and an idle server may leave the end of its WAL unflushed.
class Completeness {
 public:
  // `status` must have shown the publication unchanged.
  void note(const source::ForwarderStatus& status);
  // The time of the latest status that `position` has passed since the last call, if any.
  std::optional<Timestamp> passed_by(const Position& position);

 private:
  struct Moment {
    Timestamp time;
    std::int64_t seq = 0;
    Lsn lsn = 0;
  };

  std::deque<Moment> moments_;
};

}  // namespace tupletrail::forward
