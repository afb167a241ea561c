#include "store/dead_letters.hpp"

#include "base/text.hpp"

#include <utility>

#include "base/log.hpp"

namespace tupletrail::store {
namespace {

constexpr std::size_t kBatchBytes = std::size_t{1} << 20;

void append_bytea(std::string& out, std::string_view bytes) {
  out.append(", '\\x").append(hex(bytes)).append("'");
}

}  // namespace

void DeadLetters::add(const Place& place, std::string_view reason, std::string_view key,
                      std::string_view value) {
  rows_ +=
      fmt::format("{}({}, {}, {}, {}", rows_.empty() ? "" : ", ", connection_.literal(place.topic),
                  place.partition, place.offset, connection_.literal(reason));
  append_bytea(rows_, key);
  append_bytea(rows_, value);
  rows_ += ')';
}

bool DeadLetters::full() const {
  return rows_.size() >= kBatchBytes;
}

std::int64_t DeadLetters::flush() {
  if (rows_.empty()) {
    return 0;
  }
  const postgres::Result added = connection_.query(
      "INSERT INTO trail.dead_letters (kafka_topic, kafka_partition, kafka_offset, reason, key, "
      "value) "
      "VALUES " +
      std::exchange(rows_, {}) +
      " ON CONFLICT DO NOTHING RETURNING kafka_topic, kafka_partition, kafka_offset, reason");
  if (added.rows() > 0) {
    log::warn("dead letters: {} more, the first from topic {}, partition {}, offset {}: {}",
              added.rows(), added.text(0, 0), added.text(0, 1), added.text(0, 2), added.text(0, 3));
  }
  return added.rows();
}

}  // namespace tupletrail::store
