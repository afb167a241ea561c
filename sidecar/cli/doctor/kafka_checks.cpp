#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <set>

#include "base/quantity.hpp"
#include "base/text.hpp"
#include "cli/doctor/checks.hpp"
#include "clients/kafka/producer.hpp"
#include "event/topic.hpp"
#include "forward/formats/formatter.hpp"
#include "forward/rules/router.hpp"

namespace tupletrail::doctor {
namespace {

constexpr auto kAnswerTimeout = std::chrono::seconds(5);
// A cluster makes its transaction log when the first producer asks for it.
constexpr auto kCoordinatorTimeout = std::chrono::seconds(15);

std::string setting_fix(const std::string& topic, std::string_view setting) {
  return fmt::format(
      "Run kafka-configs.sh --bootstrap-server BROKER --alter --topic {} --add-config {}", topic,
      setting);
}

Finding missing_topic(const KafkaConfig& kafka, const std::string& name, std::string_view options) {
  if (kafka.create_topics) {
    return {Level::kOk, "topic", name + " does not exist yet; the forwarder will create it"};
  }
  return {Level::kProblem, "topic", name + " does not exist, and kafka.create_topics is false",
          fmt::format("Run kafka-topics.sh --bootstrap-server BROKER --create --topic {} {}", name,
                      options)};
}

void check_event_topic(kafka::Admin& admin, const KafkaConfig& kafka, const rules::TopicName& names,
                       Findings& findings) {
  if (const auto topic = admin.find_topic(names.name, names.spare)) {
    std::ranges::move(
        judge_topic(*topic, admin.topic_settings(topic->name).value_or(kafka::Properties())),
        std::back_inserter(findings));
  } else {
    findings.push_back(
        missing_topic(kafka, names.name, fmt::format("--partitions {}", kafka.partitions)));
  }
}

void check_position_topic(kafka::Admin& admin, const Config& config, Findings& findings) {
  const std::string name = event::position_topic(config.source.name, config.forwarder.name);
  if (!admin.find_topic(name)) {
    findings.push_back(
        missing_topic(config.kafka, name, "--partitions 1 --config cleanup.policy=compact"));
    return;
  }
  auto settings = admin.topic_settings(name);
  if (settings && (*settings)["cleanup.policy"] != "compact") {
    findings.push_back({Level::kWarning, "topic",
                        name + " can expire the position, which forces a refill",
                        setting_fix(name, "cleanup.policy=compact")});
  } else {
    findings.push_back({Level::kOk, "topic", name + " keeps the position"});
  }
}

// With an id of its own, because taking one of the forwarder's would fence it.
void check_transactions(const Config& config, Findings& findings) {
  const std::string prefix =
      event::transactional_id_prefix(config.source.name, config.forwarder.name);
  try {
    kafka::Producer(config.kafka.client(kCoordinatorTimeout),
                    {.transactional_id = prefix + "doctor"})
        .init_transactions();
    findings.push_back({Level::kOk, "transactions", "Kafka allows the ids " + prefix + "*"});
  } catch (const kafka::Error& error) {
    findings.push_back(
        {Level::kProblem, "transactions", error.what(),
         fmt::format("With fewer than 3 brokers, lower their transaction.state.log.min.isr and "
                     "transaction.state.log.replication.factor. If it is denied, run kafka-acls.sh "
                     "--bootstrap-server BROKER --add --allow-principal User:NAME "
                     "--operation Write --resource-pattern-type prefixed --transactional-id {}",
                     prefix)});
  }
}

void check_protocol(kafka::Properties properties, Findings& findings) {
  const std::string protocol = lower_case(properties["security.protocol"]);
  if (protocol == "sasl_plaintext") {
    findings.push_back({Level::kWarning, "encryption",
                        "the login and the events go to Kafka without TLS",
                        "Set security.protocol to sasl_ssl in kafka.properties."});
  }
  if (properties.contains("sasl.username") && !protocol.starts_with("sasl")) {
    findings.push_back({Level::kWarning, "sasl", "sasl.username is set but not used",
                        "Set security.protocol to sasl_ssl in kafka.properties."});
  }
}

std::set<rules::TopicName> event_topics(const Config& config, std::vector<source::Table> tables) {
  std::set<rules::TopicName> topics;
  tables.emplace_back();
  tables.push_back({"audit", "outbox"});  // what admin events about the whole trail name
  for (const source::Table& name : tables) {
    topics.merge(rules::possible_topics(config.rules, config.kafka.topic, config.source.name,
                                        name.schema, name.table));
  }
  if (const auto notices = formats::notices_topic(config.kafka.format, config.source.name)) {
    topics.insert({*notices, ""});
  }
  return topics;
}

// An error with one topic, such as a denied one, must not hide the others.
void guarded(Findings& findings, const std::function<void()>& check) {
  try {
    check();
  } catch (const kafka::Error& error) {
    findings.push_back(
        {Level::kProblem, "topic", error.what(),
         "Allow this client Describe, DescribeConfigs, Read and Write on the topic."});
  }
}

}  // namespace

Findings judge_topic(const kafka::TopicInfo& topic, kafka::Properties settings) {
  Findings findings;
  if (settings["cleanup.policy"].find("compact") != std::string::npos) {
    findings.push_back({Level::kProblem, "topic",
                        topic.name + " is compacted, which deletes all but each row's last event",
                        setting_fix(topic.name, "cleanup.policy=delete")});
  }
  if (topic.replicas == 1) {
    findings.push_back({Level::kWarning, "topic",
                        topic.name + " has one replica, so its events go with one disk",
                        "Add replicas with kafka-reassign-partitions.sh, and set "
                        "kafka.replication_factor for new topics."});
  } else if (parse_integer(settings["min.insync.replicas"]) == 1) {
    findings.push_back({Level::kWarning, "topic",
                        topic.name + " accepts a write that only one broker holds",
                        setting_fix(topic.name, "min.insync.replicas=2")});
  }
  if (settings["unclean.leader.election.enable"] == "true") {
    findings.push_back({Level::kWarning, "topic",
                        topic.name + " may elect a leader that lacks accepted events",
                        setting_fix(topic.name, "unclean.leader.election.enable=false")});
  }
  if (findings.empty()) {
    findings.push_back({Level::kOk, "topic",
                        fmt::format("{} has {} partitions and {} replicas", topic.name,
                                    topic.partitions, topic.replicas)});
  }
  return findings;
}

void check_kafka(const Config& config, const std::vector<source::Table>& tables,
                 Findings& findings) {
  check_protocol(config.kafka.properties, findings);
  const std::set<rules::TopicName> topics = event_topics(config, tables);
  try {
    kafka::Producer client(config.kafka.client(kAnswerTimeout));
    kafka::Admin admin(client);
    admin.list_topics();
    findings.push_back(
        {Level::kOk, "kafka",
         fmt::format("{} answers librdkafka {}", fmt::join(config.kafka.brokers, ","),
                     kafka::library_version_text())});
    for (const rules::TopicName& topic : topics) {
      guarded(findings, [&] { check_event_topic(admin, config.kafka, topic, findings); });
    }
    guarded(findings, [&] { check_position_topic(admin, config, findings); });
    if (config.kafka.delivery == Delivery::kTransactional) {
      check_transactions(config, findings);
    }
  } catch (const kafka::Error& error) {
    findings.push_back({Level::kProblem, "kafka", error.what(),
                        "Check kafka.brokers, and the TLS and SASL settings in kafka.properties."});
  }
}

}  // namespace tupletrail::doctor
