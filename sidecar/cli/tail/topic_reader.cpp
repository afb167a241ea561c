#include "cli/tail/topic_reader.hpp"

#include "base/log.hpp"
#include "event/decode.hpp"

namespace tupletrail {
namespace {

constexpr auto kPollTimeout = std::chrono::milliseconds(100);
constexpr auto kLookEvery = std::chrono::seconds(3);

}  // namespace

TopicReader::TopicReader(const KafkaConfig& kafka, event::TopicTemplate topics, Span span)
    : consumer_(kafka.client()), topics_(std::move(topics)), span_(span) {
  // Ask for every offset first: once reading has begun, each answer waits behind a fetch.
  std::map<Place, kafka::OffsetRange> ranges;
  for (const Place& place : unknown_places()) {
    ranges[place] = consumer_.offsets(place.first, place.second);
  }
  for (const auto& [place, range] : ranges) {
    Partition& partition = add(place, span == Span::kFromNow ? range.end : range.begin);
    if (span == Span::kBeginningToNow) {
      partition.end = range.end;
      if (range.begin >= range.end) {
        finish(partition);
      }
    }
  }
}

std::optional<WholeRecord> TopicReader::poll() {
  if (std::chrono::steady_clock::now() >= next_look_) {
    look_for_topics();
  }
  const std::optional<kafka::Message> message = consumer_.poll(kPollTimeout);
  if (!message) {
    return std::nullopt;
  }
  Partition& partition = partitions_.at({std::string(message->topic), message->partition});
  if (message->offset >= partition.end ||
      (message->end_of_partition && span_ == Span::kBeginningToNow)) {
    finish(partition);
  }
  if (partition.finished || message->end_of_partition) {
    return std::nullopt;
  }
  const std::optional<std::string_view> json = as_json(message->value);
  const std::optional<std::string_view> value = json ? partition.joiner.add(*json) : std::nullopt;
  return value ? std::optional(WholeRecord{partition.number, *value}) : std::nullopt;
}

std::optional<std::string_view> TopicReader::as_json(std::string_view value) {
  const event::Decoded decoded = event::decode_value(value, decoded_);
  if (decoded.is_event()) {
    return decoded.json;
  }
  if (decoded.kind == event::ValueKind::kDebezium) {
    if (!std::exchange(warned_of_debezium_, true)) {
      log::warn(
          "skipping records in Debezium's envelope; tail reads the formats json and protobuf");
    }
  } else if (decoded.kind != event::ValueKind::kTombstone || !warned_of_debezium_) {
    log::warn("skipped a record of {} bytes that is not an event", value.size());
  }
  return std::nullopt;
}

std::vector<TopicReader::Place> TopicReader::unknown_places() {
  kafka::Admin admin(consumer_);
  std::vector<kafka::TopicInfo> topics;
  if (topics_.varies()) {
    topics = admin.list_topics();
  } else if (auto topic = admin.find_topic(topics_.expand("", ""))) {
    topics.push_back(std::move(*topic));
  }
  next_look_ = std::chrono::steady_clock::now() + kLookEvery;
  std::vector<Place> places;
  for (const kafka::TopicInfo& topic : topics) {
    for (std::int32_t number = 0; topics_.matches(topic.name) && number < topic.partitions;
         ++number) {
      if (!partitions_.contains({topic.name, number})) {
        places.emplace_back(topic.name, number);
      }
    }
  }
  return places;
}

TopicReader::Partition& TopicReader::add(const Place& place, std::int64_t offset) {
  consumer_.assign(place.first, place.second, offset);
  ++unfinished_;
  Partition& partition = partitions_[place];
  partition.number = partitions_.size();
  return partition;
}

// A reader with an end fails if Kafka is gone; one that follows waits for it to come back.
void TopicReader::look_for_topics() {
  if (span_ == Span::kBeginningToNow) {
    unknown_places();
    return;
  }
  try {
    for (const Place& place : unknown_places()) {
      add(place, kafka::kBeginning);
    }
  } catch (const kafka::Error& error) {
    if (!signals::stop_requested()) {
      log::warn("{}", error.what());
    }
    next_look_ = std::chrono::steady_clock::now() + kLookEvery;
  }
}

void TopicReader::finish(Partition& partition) {
  if (!std::exchange(partition.finished, true)) {
    --unfinished_;
  }
}

}  // namespace tupletrail
