// Stands for election through the store, and does the duties while elected.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "store/job.hpp"

namespace tupletrail::store {

class Election {
 public:
  Election(std::string conninfo, std::vector<std::unique_ptr<Duty>> duties);

  [[nodiscard]] bool elected() const { return elected_; }
  // Whether the store answered when it was last asked, which is every second.
  [[nodiscard]] bool store_up() const { return store_up_; }
  [[nodiscard]] std::vector<Metric> metrics() const;

 private:
  void stand(const std::stop_token& stop);
  void lead(postgres::Connection& connection, const std::stop_token& stop);
  void serve(const std::stop_token& stop, std::size_t index);

  std::string conninfo_;
  std::vector<std::unique_ptr<Duty>> duties_;
  std::vector<std::atomic<std::uint64_t>> errors_;
  std::atomic<bool> elected_{false};
  std::atomic<bool> store_up_{false};
  std::jthread thread_;
};

}  // namespace tupletrail::store
