// Notices a partition that has records to read and yields none, although nothing has failed.
// librdkafka can stop fetching without a word, and only a new client is sure to mend that.
#pragma once

#include <chrono>
#include <map>
#include <optional>

#include "clients/kafka/group_consumer.hpp"

namespace tupletrail::collect {

class StallWatch {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::seconds kPatience{30};

  // `waiting` has the position in each partition that should be yielding records now. Returns one
  // whose position has stood still for too long.
  std::optional<kafka::Partition> observe(Clock::time_point now, const kafka::Offsets& waiting);

 private:
  struct Standstill {
    std::int64_t offset = 0;
    Clock::duration length{};
  };

  std::map<kafka::Partition, Standstill> standstills_;
  Clock::time_point observed_at_;
};

}  // namespace tupletrail::collect
