// One spell as a member of the consumer group, with one connection to the store. Offsets are
// committed only after their records, and storing a record twice changes nothing. So any failure
// but that of a single partition simply ends the spell.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "clients/kafka/group_consumer.hpp"
#include "collect/intake.hpp"
#include "collect/stall.hpp"
#include "collect/unreadable.hpp"
#include "collect/watcher.hpp"

namespace tupletrail::collect {

class Member {
 public:
  Member(const Config& config, Watcher& watcher, State& state);

  // Returns when a stop is requested.
  void run();

 private:
  using Clock = std::chrono::steady_clock;

  void read_batch();
  void take(const kafka::Message& message);
  void flush();
  void attend();
  void check_for_stall(Clock::time_point now, const Watcher::View& view);
  kafka::Offsets start_offsets(const std::vector<kafka::Partition>& partitions);
  void set_aside(const kafka::Partition& partition, const std::string& reason);
  void release(const std::vector<kafka::Partition>& partitions);

  const Config& config_;
  const Watcher& watcher_;
  State& state_;
  postgres::Connection connection_;
  Intake intake_;
  std::vector<std::string> topics_;
  kafka::Offsets read_;     // since the last flush
  kafka::Offsets stored_;   // in the partitions that are assigned
  kafka::Offsets highest_;  // that the group had stored when they were assigned
  kafka::Offsets starts_;
  Clock::time_point next_attendance_;
  Clock::time_point next_commit_;
  bool has_backlog_ = false;  // a batch has filled since the last attendance
  StallWatch stalls_;
  kafka::GroupConsumer::Handle consumer_;
  UnreadablePartitions unreadable_;
};

}  // namespace tupletrail::collect
