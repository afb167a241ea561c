// The record that announces a refill.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/time.hpp"

namespace tupletrail::event {

struct RefillNotice {
  Timestamp at;
  std::int64_t generation = 0;
  std::string_view reason;
  std::int64_t watermark = 0;
  bool diverged = false;  // Kafka holds events that the database does not
  std::uint64_t system_id = 0;
  std::uint32_t timeline = 0;
};

std::string refill_key(std::string_view forwarder);
std::string refill_value(const RefillNotice& notice, std::string_view source,
                         std::string_view forwarder);

}  // namespace tupletrail::event
