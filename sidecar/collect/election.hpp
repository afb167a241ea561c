// Stands for election through the store, and does the jobs while elected.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "store/job.hpp"

namespace tupletrail::collect {

class Election {
 public:
  Election(std::string conninfo, store::Jobs jobs);

  [[nodiscard]] bool elected() const { return elected_; }
  // Whether the store answered when it was last asked, which is every second.
  [[nodiscard]] bool store_up() const { return store_up_; }
  [[nodiscard]] std::vector<Metric> metrics() const;

 private:
  void stand(const std::stop_token& stop);
  void lead(postgres::Connection& connection, const std::stop_token& stop);
  void work(const std::stop_token& stop, std::size_t index);

  std::string conninfo_;
  store::Jobs jobs_;
  std::vector<std::atomic<std::uint64_t>> errors_;
  std::atomic<bool> elected_{false};
  std::atomic<bool> store_up_{false};
  std::jthread thread_;
};

}  // namespace tupletrail::collect
