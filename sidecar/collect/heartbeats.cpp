#include "collect/heartbeats.hpp"

#include <algorithm>

#include "base/log.hpp"

namespace tupletrail::collect {
namespace {

// The last offsets may all be transaction markers and aborted records.
constexpr std::int64_t kOffsetsBack = 64;
constexpr auto kStuckAfter = std::chrono::seconds(3);
constexpr auto kLongestRead = std::chrono::milliseconds(500);

}  // namespace

std::map<std::string, forward::Position> Heartbeats::read(const kafka::Offsets& ends) {
  for (const auto& [partition, end] : ends) {
    Topic& topic = topics_[partition.first];
    if (topic.next_offset == end) {
      topic.moved_at = Clock::now();
    } else if (Clock::now() > topic.moved_at + kStuckAfter) {  // new, or made again
      consumer_.assign(partition.first, 0, std::max<std::int64_t>(0, end - kOffsetsBack));
      topic.moved_at = Clock::now();
    }
  }
  for (const auto deadline = Clock::now() + kLongestRead; Clock::now() < deadline;) {
    try {
      const std::optional<kafka::Message> message = consumer_.poll({});
      if (!message) {
        break;
      }
      take(*message);
    } catch (const std::runtime_error& error) {
      // One topic's trouble. Its forwarder shows as not checked.
      log::debug("{}", error.what());
    }
  }
  std::map<std::string, forward::Position> latest;
  for (const auto& [partition, end] : ends) {
    if (const auto& position = topics_[partition.first].position) {
      latest.emplace(partition.first, *position);
    }
  }
  return latest;
}

// A record counts only at the topic's end, since an older one would pass for a new heartbeat.
void Heartbeats::take(const kafka::Message& message) {
  Topic& topic = topics_[std::string(message.topic)];
  topic.moved_at = Clock::now();
  if (!message.end_of_partition) {
    topic.last_record = message.value;
    return;
  }
  topic.next_offset = message.offset;
  if (!topic.last_record.empty()) {
    topic.position = forward::parse_position(std::exchange(topic.last_record, {}));
  }
}

}  // namespace tupletrail::collect
