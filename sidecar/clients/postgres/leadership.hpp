// Of a forwarder's instances, the one that holds an advisory lock leads.
#pragma once

#include <atomic>
#include <chrono>
#include <string>
#include <thread>

#include "clients/postgres/connection.hpp"

namespace tupletrail::forward {

// The server ends the session that holds the lock after kSilenceLimit without a query. So each
// answered query proves the lead until a little less than that after it was sent.
class Leadership {
 public:
  // Tries for the lock once. `connection` must outlive this object, and holds the lock.
  static bool try_to_lead(postgres::Connection& connection, const std::string& forwarder);

  // Keeps the lock from a thread of its own.
  explicit Leadership(postgres::Connection& connection);
  Leadership(const Leadership&) = delete;
  Leadership& operator=(const Leadership&) = delete;
  ~Leadership() = default;

  // Once false, always false. Any thread may ask.
  [[nodiscard]] bool held() const;

 private:
  void renew();
  void keep(const std::stop_token& stop);

  postgres::Connection& connection_;
  std::atomic<std::chrono::nanoseconds> proven_until_{};
  mutable std::atomic<bool> lost_{false};
  std::jthread keeper_;
};

}  // namespace tupletrail::forward
