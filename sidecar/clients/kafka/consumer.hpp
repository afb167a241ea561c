// A read_committed consumer that belongs to no group and stores no offsets.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "clients/kafka/client.hpp"

struct rd_kafka_queue_s;
struct rd_kafka_message_s;

namespace tupletrail::kafka {

inline constexpr std::int64_t kBeginning = -2;
inline constexpr std::int64_t kEnd = -1;

// The views last until the next poll.
struct Message {
  std::string_view topic;
  std::int32_t partition = 0;
  std::int64_t offset = 0;
  bool end_of_partition = false;  // no record: all that is committed so far has been read
  std::string_view key;
  std::string_view value;
  std::optional<std::int64_t> time_ms;
};

// The views point into `raw`. Nothing if it carries an error, which read_action() puts in context.
std::optional<Message> read_message(const rd_kafka_message_s& raw);
std::string read_action(const rd_kafka_message_s& raw);

struct OffsetRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

class Consumer : public Client {
 public:
  explicit Consumer(Options options);
  Consumer(const Consumer&) = delete;
  Consumer& operator=(const Consumer&) = delete;
  ~Consumer();

  // Adds a partition to those being read, or moves within it.
  void assign(const std::string& topic, std::int32_t partition, std::int64_t offset);
  std::optional<Message> poll(std::chrono::milliseconds timeout);

  OffsetRange offsets(const std::string& topic, std::int32_t partition);

  // The value of the partition's last committed record, if it has any. Assign nothing else.
  std::optional<std::string> last_value(const std::string& topic, std::int32_t partition);

 private:
  std::unique_ptr<rd_kafka_queue_s, void (*)(rd_kafka_queue_s*)> queue_;
  std::unique_ptr<rd_kafka_message_s, void (*)(rd_kafka_message_s*)> message_;
  std::vector<std::pair<rd_kafka_topic_s*, std::int32_t>> assigned_;
};

}  // namespace tupletrail::kafka
