// Bounds the bytes of events that replies hold, from their reading until the client has them.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <mutex>

#include "base/cancelled.hpp"
#include "query/trail.hpp"

namespace tupletrail::api {

// Up to this size a page is read before it has room, since the pool bounds how many are.
inline constexpr std::size_t kOrdinaryPageBytes = 2 * query::kPageBytes;

// Ordinary pages have one half and larger ones the other, so that neither can hold up the other. A
// page that is larger than its half has it to itself.
class PageMemory {
 public:
  explicit PageMemory(std::size_t bytes) : half_(bytes / 2) {}

  // The room of one reply, which holds one page at a time.
  class Room {
   public:
    explicit Room(PageMemory& memory) : memory_(memory) {}
    ~Room() { release(); }
    Room(const Room&) = delete;
    Room& operator=(const Room&) = delete;

    [[nodiscard]] std::size_t bytes() const { return bytes_; }

    // Each gives up what it has first, and has nothing if it returns false.
    bool try_take(std::size_t bytes);
    bool wait_for(std::size_t bytes, const Cancelled& cancelled);
    void release() { try_take(0); }

   private:
    PageMemory& memory_;
    std::size_t bytes_ = 0;
  };

 private:
  std::size_t* account_of(std::size_t page_bytes);

  const std::size_t half_;
  std::mutex mutex_;
  std::condition_variable freed_;
  std::size_t ordinary_ = 0;
  std::size_t large_ = 0;
};

}  // namespace tupletrail::api
