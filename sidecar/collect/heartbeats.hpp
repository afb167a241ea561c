// Follows the forwarders' position topics, in which each says every few seconds that it lives, and
// up to what time Kafka holds its source's events.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "clients/kafka/group_consumer.hpp"
#include "forward/position.hpp"

namespace tupletrail::collect {

class Heartbeats {
 public:
  explicit Heartbeats(const kafka::Options& options) : consumer_(options) {}

  // The latest position in each of these topics that has one. `ends` are their high watermarks.
  std::map<std::string, forward::Position> read(const kafka::Offsets& ends);

 private:
  using Clock = std::chrono::steady_clock;

  struct Topic {
    std::int64_t next_offset = -1;
    Clock::time_point moved_at;
    std::string last_record;
    std::optional<forward::Position> position;
  };

  void take(const kafka::Message& message);

  kafka::Consumer consumer_;
  std::map<std::string, Topic, std::less<>> topics_;
};

}  // namespace tupletrail::collect
