// Reads PostgreSQL's binary formats, which are big-endian.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string_view>

namespace tupletrail {

class MalformedData : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Every method throws MalformedData rather than read past the end.
class WireReader {
 public:
  explicit WireReader(std::string_view data) : rest_(data) {}

  std::string_view bytes(std::size_t count) {
    if (count > rest_.size()) {
      throw MalformedData("a message from PostgreSQL ends too early");
    }
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <std::integral Integer>
  Integer integer() {
    std::uint64_t value = 0;
    for (const char byte : bytes(sizeof(Integer))) {
      value = value << 8U | static_cast<unsigned char>(byte);
    }
    return static_cast<Integer>(value);
  }

  char letter() { return bytes(1).front(); }

  std::string_view c_string() {
    const std::string_view text = bytes(rest_.find('\0'));
    bytes(1);
    return text;
  }

  [[nodiscard]] bool at_end() const { return rest_.empty(); }

 private:
  std::string_view rest_;
};

}  // namespace tupletrail
