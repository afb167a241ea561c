// Finds the topics to read and measures the group's lag, with a thread and a client of its own, so
// that the figures keep moving while the collector is stuck.
#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "collect/config.hpp"
#include "collect/lag.hpp"
#include "collect/state.hpp"

namespace tupletrail::collect {

class Watcher {
 public:
  struct View {
    bool kafka_up = false;
    std::vector<std::string> topics;
    kafka::Offsets committed;
    kafka::Offsets lag;
    kafka::Troubles troubles;
    std::string problem;  // Kafka's last error or the troubles; empty if there is none
    std::chrono::steady_clock::time_point
        answered_at;  // the start of the last round with an answer
  };

  Watcher(const Config& config, State& state);

  [[nodiscard]] View view() const;
  // Replaces those that the member told before.
  void note_failed_reads(kafka::Troubles failed);

 private:
  void watch(const std::stop_token& stop);
  std::vector<kafka::Partition> find_partitions(kafka::GroupConsumer& client);
  void measure(kafka::GroupConsumer& client, const std::vector<kafka::Partition>& partitions);

  const Config& config_;
  State& state_;
  Lag lag_;
  bool has_looked_ = false;
  mutable std::mutex mutex_;
  View view_;
  kafka::Troubles failed_reads_;
  std::jthread thread_;
};

}  // namespace tupletrail::collect
