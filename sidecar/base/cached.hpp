#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <utility>

namespace tupletrail {

// A value that is read again only when it is asked for and too old, however many threads ask.
template <typename Value>
class Cached {
 public:
  Cached(std::chrono::milliseconds lifetime, std::function<Value()> read)
      : lifetime_(lifetime), read_(std::move(read)) {}

  Value get() {
    const std::scoped_lock lock(mutex_);
    if (std::chrono::steady_clock::now() >= expires_) {
      value_ = read_();
      expires_ = std::chrono::steady_clock::now() + lifetime_;
    }
    return value_;
  }

 private:
  std::chrono::milliseconds lifetime_;
  std::function<Value()> read_;
  std::mutex mutex_;
  std::chrono::steady_clock::time_point expires_;
  Value value_;
};

}  // namespace tupletrail
