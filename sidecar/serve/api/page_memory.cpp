#include "serve/api/page_memory.hpp"

#include <chrono>

namespace tupletrail::api {
namespace {

// Such a page never waits. The limit on open requests bounds them.
constexpr std::size_t kSmallPageBytes = std::size_t{256} << 10U;
constexpr auto kCancelPoll = std::chrono::milliseconds(50);

}  // namespace

std::size_t* PageMemory::account_of(std::size_t page_bytes) {
  if (page_bytes <= kSmallPageBytes) {
    return nullptr;
  }
  return page_bytes <= kOrdinaryPageBytes ? &ordinary_ : &large_;
}

bool PageMemory::Room::try_take(std::size_t bytes) {
  const std::scoped_lock lock(memory_.mutex_);
  if (std::size_t* taken = memory_.account_of(bytes_)) {
    *taken -= bytes_;
    memory_.freed_.notify_all();
  }
  bytes_ = 0;
  if (std::size_t* taken = memory_.account_of(bytes)) {
    if (*taken > 0 && *taken + bytes > memory_.half_) {
      return false;
    }
    *taken += bytes;
  }
  bytes_ = bytes;
  return true;
}

bool PageMemory::Room::wait_for(std::size_t bytes, const Cancelled& cancelled) {
  while (!try_take(bytes)) {
    if (cancelled()) {
      return false;
    }
    std::unique_lock lock(memory_.mutex_);
    memory_.freed_.wait_for(lock, kCancelPoll);
  }
  return true;
}

}  // namespace tupletrail::api
