#include "cli/replay.hpp"

#include <fmt/format.h>
#include <algorithm>

#include <map>

#include "base/exit.hpp"
#include "base/log.hpp"
#include "base/progress_bar.hpp"
#include "base/signals.hpp"
#include "cli/tag_option.hpp"
#include "cli/time_range.hpp"
#include "clients/kafka/admin.hpp"
#include "clients/kafka/producer.hpp"
#include "clients/postgres/session.hpp"
#include "clients/postgres/transaction.hpp"
#include "event/topic.hpp"
#include "forward/formats/formatter.hpp"
#include "forward/sealer.hpp"
#include "source/outbox_reader.hpp"
#include "source/status.hpp"
#include "source/tables.hpp"
#include "source/tags.hpp"

namespace tupletrail {
namespace {

constexpr auto kKafkaTimeout = std::chrono::seconds(30);

using TopicNames = std::map<std::string, std::string>;  // each with its spare one
using Destinations = std::map<std::string, formats::Destination>;

postgres::Options source_options(const Config& config) {
  return {.conninfo = config.source.postgres,
          .application_name = "tupletrail replay",
          .settings = {{"idle_in_transaction_session_timeout", "0"}}};
}

// Over the outbox's columns.
std::string replay_condition(postgres::Connection& connection, const ReplayOptions& options) {
  const auto [since, until] = time_range(connection, options.since, options.until);
  std::string condition =
      fmt::format("at >= '{}' AND at < '{}'", time_text(since).view(), time_text(until).view());
  if (!options.tables.empty()) {
    std::vector<std::string> names;
    names.reserve(options.tables.size());
    for (const std::string& table : options.tables) {
      names.push_back(connection.literal(table));
    }
    condition +=
        fmt::format(" AND (table_name IN ({0}) OR schema_name || '.' || table_name IN ({0}))",
                    fmt::join(names, ", "));
  }
  if (const event::Tags tags = read_tag_option(options.tags); !tags.empty()) {
    if (!source::knows_tags(connection)) {
      throw std::runtime_error(source::kTagsNeedUpdate);
    }
    condition += " AND " + source::outbox_has_tags(connection, tags);
  }
  return condition;
}

TopicNames topics_needed(postgres::Connection& connection, const std::string& condition,
                         const event::TopicTemplate& topics, std::vector<std::string> asked) {
  TopicNames needed;
  for (const auto& [schema, table] : source::tables_with_events(connection, condition)) {
    needed.emplace(topics.expand(schema, table), topics.spare(schema, table));
    std::erase(asked, table);
    std::erase(asked, fmt::format("{}.{}", schema, table));
  }
  for (const std::string& name : asked) {
    log::warn(R"(no retained event in that period is of a table named "{}")", name);
  }
  return needed;
}

Destinations prepare_topics(const Config& config, TopicNames names) {
  if (const auto notices = formats::notices_topic(config.kafka.format, config.source.name)) {
    names.emplace(*notices, "");
  }
  const event::TopicTemplate live(config.kafka.topic, config.source.name);
  kafka::Producer client(config.kafka.client(kKafkaTimeout));
  kafka::Admin admin(client);
  Destinations destinations;
  for (const auto& [name, spare] : names) {
    if (live.matches(name)) {
      log::warn(
          "the forwarder writes to {} too, so its consumers will see old events after new ones",
          name);
    }
    const kafka::TopicInfo topic =
        admin.ensure_topic({.name = name,
                            .partitions = config.kafka.partitions,
                            .replication_factor = config.kafka.replication_factor,
                            .spare_name = spare},
                           config.kafka.create_topics);
    destinations[name] = {topic.name, admin.max_record_bytes(topic.name)};
  }
  return destinations;
}

// Publishes in transactions, so that an interrupted replay leaves no event without its seal.
class SealedReplay {
 public:
  SealedReplay(const Config& config, crypto::PrivateKey key, kafka::Producer& producer,
               const formats::Formatter& formatter, const formats::Destination& home)
      : producer_(producer),
        formatter_(formatter),
        record_key_(event::seal_key(config.forwarder.name)),
        entries_(config.source.name),
        sealer_(std::move(key), config.source.name, config.forwarder.name, home,
                forward::begin_chains(event::kReplayReason)) {
    producer_.init_transactions();
    producer_.begin_transaction();
  }
  SealedReplay(const SealedReplay&) = delete;
  SealedReplay& operator=(const SealedReplay&) = delete;
  ~SealedReplay() { producer_.try_abort_transaction(); }

  // Call it before the row is formatted.
  void add(event::Row& row, const formats::Destination& destination) {
    if (bytes_ >= kTransactionBytes) {
      commit(false);
      producer_.begin_transaction();
    }
    bytes_ += row.old_values.size() + row.new_values.size() + kEventFrameBytes;
    draft_.topic(destination).events.push_back(entries_.entry_for(row));
  }

  void commit(bool is_last) {
    sealer_.seal(draft_, current_time(), is_last,
                 [&](std::string_view topic, const std::string& json) {
                   producer_.send({topic, record_key_, formatter_.reformat(json), 0});
                 });
    producer_.commit_transaction();
    draft_ = {};
    bytes_ = 0;
  }

 private:
  static constexpr std::size_t kTransactionBytes = std::size_t{8} << 20;
  static constexpr std::size_t kEventFrameBytes = 400;

  kafka::Producer& producer_;
  const formats::Formatter& formatter_;
  std::string record_key_;
  forward::EntryMaker entries_;
  forward::Sealer sealer_;
  forward::SealDraft draft_;
  std::size_t bytes_ = 0;
};

void publish(const Config& config, const std::optional<crypto::PrivateKey>& key,
             source::OutboxReader& outbox, const event::TopicTemplate& topics,
             const Destinations& destinations) {
  kafka::ProducerSettings settings;
  for (const auto& [name, destination] : destinations) {
    settings.batch_bytes = std::min(settings.batch_bytes, destination.max_record_bytes);
  }
  if (key) {
    settings.transactional_id =
        event::transactional_id_prefix(config.source.name, config.forwarder.name) + "replay";
  }
  kafka::Producer producer(config.kafka.client(kKafkaTimeout), settings);
  formats::Formatter formatter(config.kafka.format, config.source.name, source_options(config));
  const auto notices = destinations.find(
      formats::notices_topic(config.kafka.format, config.source.name).value_or(""));
  std::optional<SealedReplay> sealed;
  if (key && !destinations.empty()) {
    sealed.emplace(config, *key, producer, formatter, destinations.begin()->second);
  }
  ProgressBar progress(outbox.total_rows());
  while (std::optional<event::Row> row = outbox.next()) {
    if (signals::stop_requested()) {
      throw std::runtime_error("interrupted; the topic holds only some of the events");
    }
    const formats::Destination& destination =
        destinations.at(topics.expand(row->schema, row->table));
    if (sealed) {
      sealed->add(*row, destination);
    }
    formatter.format(*row, std::nullopt, destination,
                     notices == destinations.end() ? nullptr : &notices->second,
                     [&](const kafka::Record& record) { producer.send(record); });
    progress.advance();
  }
  if (sealed) {
    sealed->commit(true);
  }
  producer.flush();
}

}  // namespace

int run_replay(const Config& config, const ReplayOptions& options) {
  const event::TopicTemplate topics(options.topic, config.source.name);
  if (!topics.matches(topics.expand("a", "a"))) {
    throw UsageError(fmt::format("--topic: {} is kept for a forwarder's position", options.topic));
  }
  const auto key = config.seal.read_private_key();
  postgres::Connection connection = postgres::open_session(source_options(config));
  source::read_status(connection);  // says what to run if the extension or a privilege is missing
  const std::string condition = replay_condition(connection, options);
  const postgres::Transaction snapshot(connection, "ISOLATION LEVEL REPEATABLE READ READ ONLY");
  const Destinations destinations =
      prepare_topics(config, topics_needed(connection, condition, topics, options.tables));
  source::OutboxReader outbox(connection, condition);
  publish(config, key, outbox, topics, destinations);
  log::info("replayed {} events to {}", outbox.total_rows(), options.topic);
  return kExitDone;
}

}  // namespace tupletrail
