#pragma once

#include "server.hpp"

namespace tupletrail {

// audit.changes shows each part of an event as jsonb, which holds less than 256 MB.
inline constexpr size_t kMaxJsonBytes = size_t{250} * 1024 * 1024;

// Builds JSON in the current memory context, laid out so that it is a text value when done.
class JsonBuffer {
 public:
  explicit JsonBuffer(size_t expected_bytes = 1000);

  // Room for `bytes` more. Write at the result, then pass the end to commit().
  char* reserve(size_t bytes) {
    if (static_cast<size_t>(limit_ - end_) < bytes) grow(bytes);
    return end_;
  }
  void commit(char* end) { end_ = end; }

  // Grows once for a long value that is about to come in pieces.
  void expect(size_t bytes);

  void append(char byte) {
    *reserve(1) = byte;
    ++end_;
  }
  void append(std::string_view json) {
    std::memcpy(reserve(json.size()), json.data(), json.size());
    end_ += json.size();
  }
  void append_string(std::string_view value);
  void append_hex(std::string_view bytes);

  // Ends an object or array whose items were each followed by a comma.
  void close(char bracket) {
    if (end_[-1] == ',') --end_;
    append(bracket);
  }

  // Past kMaxJsonBytes strings are left out, so that memory stays bounded: the JSON is then of no
  // use.
  [[nodiscard]] bool is_too_large() const { return skipped_ || size() > kMaxJsonBytes; }
  void give_up() { skipped_ = true; }
  [[nodiscard]] size_t size() const { return end_ - start_; }
  [[nodiscard]] std::string_view view() const { return {start_, size()}; }
  void truncate(size_t size) { end_ = start_ + size; }

  text* as_text() {
    SET_VARSIZE(start_ - VARHDRSZ, VARHDRSZ + size());
    return reinterpret_cast<text*>(start_ - VARHDRSZ);
  }

 private:
  void grow(size_t bytes);
  bool admit(size_t bytes);

  char* start_;
  char* end_;
  char* limit_;
  bool skipped_ = false;
};

}  // namespace tupletrail
