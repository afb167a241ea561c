#include "config/kafka.hpp"

#include <sstream>

#include "base/text.hpp"
#include "config/kafka_oauth.hpp"
#include "config/kafka_properties.hpp"
#include "config/readers.hpp"
#include "event/topic.hpp"

namespace tupletrail {
namespace {

constexpr std::size_t kLongestTopic = 249;

// A list, or Kafka's own form with commas, which is what one environment variable can hold.
std::vector<std::string> read_brokers(const Value& value) {
  constexpr std::string_view kWhat = "a list of host:port, such as [kafka1:9092, kafka2:9092]";
  std::vector<std::string> brokers;
  for (const Value& item : value.items()) {
    std::istringstream text(item.text(kWhat));
    for (std::string piece; text.good();) {
      std::getline(text, piece, ',');
      const std::string_view broker = trimmed(piece);
      if (!parse_address(broker)) {
        item.expected(kWhat);
      }
      brokers.emplace_back(broker);
    }
  }
  if (brokers.empty()) {
    value.fail("expected at least one broker");
  }
  return brokers;
}

event::Format read_format(const Value& value) {
  using event::Format;
  return value.one_of<Format>(
      {{"json", Format::kJson}, {"protobuf", Format::kProtobuf}, {"debezium", Format::kDebezium}});
}

}  // namespace

ConfigKeys kafka_keys(KafkaConfig& kafka) {
  return {{"kafka.brokers", [&](const Value& v) { kafka.brokers = read_brokers(v); }},
          {"kafka.topic", [&](const Value& v) { kafka.topic = read_topic(v); }},
          {"kafka.create_topics", [&](const Value& v) { kafka.create_topics = v.boolean(); }},
          {"kafka.partitions", [&](const Value& v) { kafka.partitions = v.integer(1, 10000); }},
          {"kafka.replication_factor",
           [&](const Value& v) { kafka.replication_factor = v.integer(1, 100); }},
          {"kafka.delivery",
           [&](const Value& v) {
             kafka.delivery = v.one_of<Delivery>({{"transactional", Delivery::kTransactional},
                                                  {"at_least_once", Delivery::kAtLeastOnce}});
           }},
          {"kafka.format", [&](const Value& v) { kafka.format = read_format(v); }},
          {"kafka.oauth", [&](const Value& v) { kafka.tokens = read_kafka_oauth(v); }},
          {"kafka.properties", [&](const Value& v) { kafka.properties = kafka_properties(v); }}};
}

void check_kafka_login(const KeysRead& given, const KafkaConfig& kafka) {
  kafka::Properties properties = kafka.properties;
  const std::string mechanism = properties["sasl.mechanism"] + properties["sasl.mechanisms"];
  const std::string protocol = lower_case(properties["security.protocol"]);
  if (kafka.tokens && ((!mechanism.empty() && mechanism != "OAUTHBEARER") ||
                       (!protocol.empty() && !protocol.starts_with("sasl")))) {
    throw yaml::Error(given.line("kafka.oauth"),
                      "kafka.oauth: leave out sasl.mechanism, and security.protocol unless it is "
                      "sasl_plaintext");
  }
  // A newer librdkafka may be built to fetch tokens itself.
  if (!kafka.tokens && mechanism == "OAUTHBEARER" &&
      !properties.contains("sasl.oauthbearer.method") &&
      !properties.contains("enable.sasl.oauthbearer.unsecure.jwt")) {
    throw yaml::Error(
        given.line("kafka.properties"),
        "kafka.properties: OAUTHBEARER needs kafka.oauth, which says where tokens come from");
  }
}

std::string read_topic(const Value& value) {
  std::string topic = value.text(kTopicTemplateRule);
  if (!is_topic_template(topic)) {
    value.expected(kTopicTemplateRule);
  }
  if (const event::TopicTemplate topics(topic, "a"); !topics.matches(topics.expand("a", "a"))) {
    value.fail("that name is kept for a forwarder's position");
  }
  return topic;
}

bool is_topic_template(std::string_view topic) {
  std::string plain(topic);
  for (const std::string_view field : {"{source}", "{schema}", "{table}"}) {
    for (auto at = plain.find(field); at != std::string::npos; at = plain.find(field)) {
      plain.replace(at, field.size(), "x");
    }
  }
  return is_made_of(lower_case(plain), kTopicLetters, kLongestTopic) && plain != "." &&
         plain != "..";
}

}  // namespace tupletrail
