// The member's partitions that cannot be read. Each is named in the log and in the store, and tried
// again while the others go on.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "clients/kafka/group_consumer.hpp"
#include "clients/postgres/connection.hpp"
#include "collect/watcher.hpp"

namespace tupletrail::collect {

class UnreadablePartitions {
 public:
  UnreadablePartitions(kafka::GroupConsumer& consumer, postgres::Connection& store,
                       std::string group, Watcher& watcher);

  void assign(const std::vector<kafka::Partition>& partitions);
  void revoke(const kafka::Partition& partition);

  // After a failed read. A moment later, reading begins again at `offset`.
  void set_aside(const kafka::Partition& partition, std::int64_t offset, const std::string& reason);
  // Call it for each record and each end of a partition. False if that must be passed over.
  bool admit(const kafka::Partition& partition);

  // Call it several times a second.
  void attend();

 private:
  using Clock = std::chrono::steady_clock;

  // It lasts until something comes from the partition: librdkafka does not repeat every error.
  struct Failure {
    std::string reason;
    std::int64_t offset = 0;
    std::optional<Clock::time_point> paused_until;
  };

  void report(Clock::time_point now);

  kafka::GroupConsumer& consumer_;
  postgres::Connection& store_;
  std::string group_;
  Watcher& watcher_;
  std::set<kafka::Partition> assigned_;
  std::map<kafka::Partition, Failure> failures_;
  kafka::Troubles reported_;
  Clock::time_point next_report_;
};

}  // namespace tupletrail::collect
