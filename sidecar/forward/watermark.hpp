// Finds a seq up to which every event is in the stream behind us, or rolled back.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>

#include "forward/sink.hpp"

namespace tupletrail::forward {

// Gives positive numbers that nobody else will choose.
using Random = std::function<std::int64_t()>;

// One round: read the sequence, wait until every transaction that may hold one of its values has
// ended, then send a heartbeat after them. A round is only good on the connections that began it.
class WatermarkRounds {
 public:
  WatermarkRounds(source::Source& source, Random random)
      : source_(source), random_(std::move(random)) {}

  // When advance() wants a fresh status.
  [[nodiscard]] Time due() const { return due_; }
  void advance(const source::ForwarderStatus& status, Time now);

  // The new watermark, if this is the heartbeat that ends the round.
  std::optional<std::int64_t> finish(const source::Heartbeat& heartbeat);

 private:
  source::Source& source_;
  Random random_;
  std::optional<source::SeqSample> sample_;
  std::optional<std::int64_t> nonce_;
  std::optional<std::int64_t> last_result_;
  Time sampled_at_;
  Time due_;
};

}  // namespace tupletrail::forward
