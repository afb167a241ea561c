#pragma once

#include <cstdint>

namespace tupletrail::event {

// How events are written to Kafka. docs/formats.md describes the last two.
enum class Format : std::uint8_t { kJson, kProtobuf, kDebezium };

}  // namespace tupletrail::event
