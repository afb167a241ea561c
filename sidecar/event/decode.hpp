// Reads a record's value, in whichever format it was published.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tupletrail::event {

enum class ValueKind : std::uint8_t { kJson, kProtobuf, kDebezium, kTombstone, kInvalid };

struct Decoded {
  ValueKind kind;
  std::string_view json;  // in the value or the buffer; of broken Protobuf, what was readable
  std::string problem;    // of anything else: what it is, with none of its content

  [[nodiscard]] bool is_event() const {
    return kind == ValueKind::kJson || kind == ValueKind::kProtobuf;
  }
};

// JSON is not checked beyond its first letters, and neither is JSON text inside Protobuf.
Decoded decode_value(std::string_view value, std::string& buffer);

}  // namespace tupletrail::event
