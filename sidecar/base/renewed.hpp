#pragma once

#include <algorithm>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>

#include "base/log.hpp"
#include "base/time.hpp"

namespace tupletrail {

// A credential with a member `expires_at`, which all threads share. It is fetched again after half
// of its life, so that a provider which is away for a while does no harm.
template <typename Credential>
class Renewed {
 public:
  explicit Renewed(std::function<Credential()> fetch) : fetch_(std::move(fetch)) {}

  // Throws what fetching throws, once there is no valid one.
  Credential get(Timestamp now = current_time()) {
    const std::scoped_lock lock(mutex_);
    if (current_ && now < renew_at_) {
      return *current_;
    }
    try {
      current_ = fetch_();
      renew_at_ = now + (current_->expires_at - now) / 2;
    } catch (const std::runtime_error& error) {
      if (!current_ || now >= current_->expires_at) {
        throw;
      }
      log::warn("{}; going on with the last credentials", error.what());
      renew_at_ = std::min(now + kPauseAfterFailure, current_->expires_at);
    }
    return *current_;
  }

 private:
  static constexpr std::chrono::seconds kPauseAfterFailure{5};

  std::function<Credential()> fetch_;
  std::mutex mutex_;
  std::optional<Credential> current_;
  Timestamp renew_at_;
};

}  // namespace tupletrail
