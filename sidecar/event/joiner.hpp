// Puts events that were published in parts together again.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tupletrail::event {

// Use one joiner for each partition, and give it every record's value in order.
class Joiner {
 public:
  // Returns a record that is neither shortened nor a part as it is, and the whole event at its last
  // part. Parts whose beginning was not seen yield nothing. The view lasts until the next call.
  std::optional<std::string_view> add(std::string_view value);

 private:
  std::string id_;
  std::int64_t parts_seen_ = 0;
  std::string text_;
};

}  // namespace tupletrail::event
