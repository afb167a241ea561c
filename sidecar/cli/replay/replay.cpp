#include "cli/replay/replay.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "event/topic.hpp"
#include "clients/kafka/admin.hpp"
#include "clients/kafka/producer.hpp"
#include "source/outbox_reader.hpp"
#include "base/exit.hpp"
#include "base/log.hpp"
#include "base/signals.hpp"
#include "base/progress_bar.hpp"
#include "cli/replay/selection.hpp"
#include "forward/formats/formatter.hpp"
#include "source/status.hpp"

namespace tupletrail {
namespace {

constexpr auto kKafkaTimeout = std::chrono::seconds(30);

using Destinations = std::map<std::string, shape::Destination>;

postgres::Options source_options(const Config& config) {
  return {.conninfo = config.source.postgres, .application_name = "tupletrail replay"};
}

kafka::Options kafka_options(const Config& config) {
  return {.brokers = config.kafka.brokers,
          .properties = config.kafka.properties,
          .timeout = kKafkaTimeout};
}

std::set<std::string> topics_needed(postgres::Connection& connection, const std::string& condition,
                                    const event::TopicTemplate& topics,
                                    std::vector<std::string> asked) {
  const postgres::Result tables = connection.query(
      "SELECT DISTINCT schema_name, table_name, schema_name || '.' || table_name "
      "FROM audit.outbox WHERE " +
      condition);
  std::set<std::string> needed;
  for (int row = 0; row < tables.rows(); ++row) {
    needed.insert(topics.expand(tables.text(row, 0), tables.text(row, 1)));
    std::erase(asked, tables.text(row, 1));
    std::erase(asked, tables.text(row, 2));
  }
  for (const std::string& name : asked) {
    log::warn(R"(no retained event in that period is of a table named "{}")", name);
  }
  return needed;
}

Destinations prepare_topics(const Config& config, std::set<std::string> names) {
  if (const auto notices = shape::notices_topic(config)) {
    names.insert(*notices);
  }
  const event::TopicTemplate live(config.kafka.topic, config.source.name);
  kafka::Producer client(kafka_options(config));
  kafka::Admin admin(client);
  Destinations destinations;
  for (const std::string& name : names) {
    if (live.matches(name)) {
      log::warn(
          "the forwarder writes to {} too, so its consumers will see old events after new ones",
          name);
    }
    admin.ensure_topic({name, config.kafka.partitions, config.kafka.replication_factor},
                       config.kafka.create_topics);
    destinations[name] = {name, admin.max_record_bytes(name)};
  }
  return destinations;
}

void publish(const Config& config, postgres::OutboxReader& outbox,
             const event::TopicTemplate& topics, const Destinations& destinations) {
  kafka::ProducerSettings settings;
  for (const auto& [name, destination] : destinations) {
    settings.batch_bytes = std::min(settings.batch_bytes, destination.max_record_bytes);
  }
  kafka::Producer producer(kafka_options(config), settings);
  shape::Formatter formatter(config, source_options(config));
  const auto notices = destinations.find(shape::notices_topic(config).value_or(""));
  Progress progress(outbox.total_rows());
  while (const std::optional<event::Row> row = outbox.next()) {
    if (signals::stop_requested()) {
      throw std::runtime_error("interrupted; the topic holds only some of the events");
    }
    formatter.format(*row, std::nullopt, destinations.at(topics.expand(row->schema, row->table)),
                     notices == destinations.end() ? nullptr : &notices->second,
                     [&](const kafka::Record& record) { producer.send(record); });
    progress.advance();
  }
  producer.flush();
}

}  // namespace

int run_replay(const Config& config, const ReplayOptions& options) {
  const event::TopicTemplate topics(options.topic, config.source.name);
  if (!topics.matches(topics.expand("a", "a"))) {
    throw UsageError(fmt::format("--topic: {} is kept for a forwarder's position", options.topic));
  }
  postgres::Connection connection(source_options(config));
  read_status(connection);  // says what to run if the extension or a privilege is missing
  const std::string condition = replay_condition(connection, options);
  connection.query(
      "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = 0; "
      "SET LOCAL idle_in_transaction_session_timeout = 0");
  const Destinations destinations =
      prepare_topics(config, topics_needed(connection, condition, topics, options.tables));
  postgres::OutboxReader outbox(connection, condition);
  publish(config, outbox, topics, destinations);
  log::info("replayed {} events to {}", outbox.total_rows(), options.topic);
  return kExitDone;
}

}  // namespace tupletrail
