// Turns an outbox row into Kafka records. docs/events.md describes them.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "event/digest.hpp"
#include "event/row.hpp"

namespace tupletrail::event {

// The views last until the call returns.
using Emit = std::function<void(std::string_view key, std::string_view value)>;

// Fixed, so that a row's partition does not depend on a topic's settings.
inline constexpr std::size_t kMaxKeyBytes = 8192;

class Encoder {
 public:
  explicit Encoder(std::string_view source);

  // Emits one record, or, if its key and value would pass `max_record_bytes`, a shortened one and
  // then the parts. Throws std::length_error if the limit is too small even for that.
  void encode(const Row& row, std::optional<Timestamp> committed_at, std::size_t max_record_bytes,
              const Emit& emit);

  // These last until the next call of any method.
  std::string_view record_key(const Row& row);
  // The event's top level, with no value copied.
  const std::vector<Field>& fields(const Row& row);

 private:
  void write_head(const Row& row, std::optional<Timestamp> committed_at);
  void list_pieces(const Row& row);
  void join_pieces();
  void encode_in_parts(const Row& row, std::size_t max_value_bytes, const Emit& emit);

  std::string source_field_;
  std::string names_;  // "schema":...,"table":...
  std::string key_;
  std::string head_;                      // the event's fields up to op
  std::vector<std::string_view> pieces_;  // the whole event, not yet copied
  std::string value_;
  std::vector<Field> fields_;
};

}  // namespace tupletrail::event
