// Elections: of several instances, the one whose session holds a lock leads.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "clients/postgres/connection.hpp"

namespace tupletrail::postgres {

struct Election {
  // A query that tries for the lock, does not wait, and says whether this session has it.
  std::string try_lock;
  // The server ends a session that is silent for this long, and so deposes a leader that is frozen
  // or cut off.
  std::chrono::seconds silence_limit;
  // The leader's question every second. It throws to give up the lead.
  std::function<void(Connection&)> ask = [](Connection& connection) { connection.query("SELECT"); };
  // Called after each try that fails. It throws if what is in the way is no other instance.
  std::function<void(Connection&)> check_rival = [](Connection& /*connection*/) {};
};

// Returns true once `connection` has the lock, and false if cancelled. `standing_by` is called
// after each try that finds another instance leading.
bool win(Connection& connection, const Election& election, const Cancelled& cancelled,
         const std::function<void()>& standing_by);

// Keeps a lock that was won, from a thread of its own. Each answered question proves the lead until
// a little less than the silence limit after it was sent.
class Leadership {
 public:
  // `connection` must outlive this object, and have no other user.
  Leadership(Connection& connection, Election election);
  Leadership(const Leadership&) = delete;
  Leadership& operator=(const Leadership&) = delete;
  ~Leadership() = default;

  // Once false, always false. Any thread may ask.
  [[nodiscard]] bool held() const;

 private:
  void renew();
  void keep(const std::stop_token& stop);

  Connection& connection_;
  Election election_;
  std::atomic<std::chrono::nanoseconds> proven_until_{};
  mutable std::atomic<bool> lost_{false};
  std::jthread keeper_;
};

}  // namespace tupletrail::postgres
