#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/config.hpp"
#include "clients/kafka/admin.hpp"
#include "clients/kafka/consumer.hpp"
#include "event/joiner.hpp"
#include "event/topic.hpp"

namespace tupletrail {

enum class Span : std::uint8_t { kFromNow, kFromBeginning, kBeginningToNow };

// The view lasts until the next poll.
struct WholeRecord {
  std::size_t partition;  // numbered across all topics
  std::string_view value;
};

// Reads every partition of the topics that match a template, later ones too, and joins parts.
// It gives events as JSON, also if they were published as Protobuf.
class TopicReader {
 public:
  TopicReader(const KafkaConfig& kafka, event::TopicTemplate topics, Span span);

  bool has_topics() const { return !partitions_.empty(); }
  bool finished() const { return span_ == Span::kBeginningToNow && unfinished_ == 0; }

  // Waits briefly. Returning nothing does not mean that nothing more will come.
  std::optional<WholeRecord> poll();

 private:
  using Place = std::pair<std::string, std::int32_t>;
  struct Partition {
    std::size_t number = 0;
    std::int64_t end = INT64_MAX;
    bool finished = false;
    event::Joiner joiner;
  };

  std::vector<Place> unknown_places();
  Partition& add(const Place& place, std::int64_t offset);
  std::optional<std::string_view> as_json(std::string_view value);
  void look_for_topics();
  void finish(Partition& partition);

  kafka::Consumer consumer_;
  event::TopicTemplate topics_;
  Span span_;
  std::map<Place, Partition> partitions_;
  std::string decoded_;
  bool warned_of_debezium_ = false;
  std::size_t unfinished_ = 0;
  std::chrono::steady_clock::time_point next_look_;
};

}  // namespace tupletrail
