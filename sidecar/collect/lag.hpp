// Which topics are read, and how far behind the group is in them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "clients/kafka/group_consumer.hpp"
#include "store/caught_up.hpp"

namespace tupletrail::collect {

// {source}, {schema} and {table} stand for anything, but never for Kafka's or a forwarder's own
// topics.
bool reads_topic(std::string pattern, const std::string& topic);
bool reads_topic(const std::vector<std::string>& patterns, const std::string& topic);

class Lag {
 public:
  using Time = store::CaughtUp::Clock::time_point;

  // `time` is from before the offsets were asked for. Unless they are complete, as when a
  // partition has no leader, the group is not known to have got any further.
  void observe(Time time, const kafka::Offsets& beginnings, const kafka::Offsets& ends,
               const kafka::Offsets& committed, bool is_complete = true);

  [[nodiscard]] const kafka::Offsets& records() const { return records_; }
  // The group has passed the ends as they were at this time. Under steady load it moves on although
  // the lag is never zero.
  [[nodiscard]] Time caught_up_at() const { return caught_up_at_; }

 private:
  kafka::Offsets records_;
  Time caught_up_at_ = Time::min();
  std::optional<Time> goal_time_;
  kafka::Offsets goal_;
};

}  // namespace tupletrail::collect
