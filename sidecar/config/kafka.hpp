// The section `kafka`, which every stage that talks to Kafka shares.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "clients/kafka/client.hpp"
#include "config/keys.hpp"
#include "event/format.hpp"

namespace tupletrail {

enum class Delivery : std::uint8_t { kTransactional, kAtLeastOnce };

struct KafkaConfig {
  std::vector<std::string> brokers;
  std::string topic = "audit.{source}";  // may use {source}, {schema} and {table}
  bool create_topics = true;
  int partitions = 6;
  int replication_factor = -1;  // -1 asks for the broker's default
  Delivery delivery = Delivery::kTransactional;
  event::Format format = event::Format::kJson;
  std::map<std::string, std::string> properties;  // for librdkafka; values may be secret
  kafka::TokenSource tokens;                      // null without kafka.oauth

  // What every client needs to reach the brokers.
  [[nodiscard]] kafka::Options client(Cancelled cancelled = signals::stop_requested) const {
    return {brokers, properties, tokens, std::move(cancelled)};
  }
  [[nodiscard]] kafka::Options client(std::chrono::milliseconds timeout,
                                      Cancelled cancelled = signals::stop_requested) const {
    return {brokers, properties, tokens, std::move(cancelled), timeout};
  }
};

ConfigKeys kafka_keys(KafkaConfig& kafka);
// Once all keys are read. Throws a yaml::Error.
void check_kafka_login(const KeysRead& given, const KafkaConfig& kafka);

// A topic for events, which may use {source}, {schema} and {table}.
std::string read_topic(const Value& value);

// What kafka.topic and --topic accept, and the same in words.
bool is_topic_template(std::string_view topic);
inline constexpr std::string_view kTopicTemplateRule =
    "up to 249 ASCII letters, digits, dots, dashes and underscores, where {source}, {schema} and "
    "{table} "
    "may stand for some";

}  // namespace tupletrail
