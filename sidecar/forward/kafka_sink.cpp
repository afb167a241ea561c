#include "forward/kafka_sink.hpp"

#include <fmt/core.h>

#include <utility>

#include "forward/preflight.hpp"
#include "kafka/admin.hpp"
#include "kafka/consumer.hpp"
#include "process/log.hpp"

namespace tupletrail::forward {
namespace {

constexpr auto kKafkaTimeout = std::chrono::seconds(15);
constexpr std::string_view kPositionKey = "position";
constexpr std::size_t kSmallestBatchBytes = 1024;

kafka::TopicSpec position_topic_spec(const std::string& name, const KafkaConfig& config) {
  return {.name = name,
          .partitions = 1,
          .replication_factor = config.replication_factor,
          .settings = {{"cleanup.policy", "compact"}, {"segment.bytes", "16777216"}}};
}

void warn_of_compaction(kafka::Admin& admin, const std::string& topic) {
  kafka::Properties settings = admin.topic_settings(topic).value_or(kafka::Properties());
  if (settings["cleanup.policy"].find("compact") != std::string::npos) {
    log::warn("topic {} is compacted, so Kafka will delete all but each row's last event", topic);
  }
}

}  // namespace

KafkaSink::KafkaSink(const Config& config, ForwarderState& state, const Cancelled& cancelled,
                     std::size_t& producer_batch_bytes)
    : config_(config),
      state_(state),
      producer_batch_bytes_(producer_batch_bytes),
      options_{.brokers = config.kafka.brokers,
               .properties = config.kafka.properties,
               .cancelled = [this, cancelled] { return closing_ || cancelled(); },
               .timeout = kKafkaTimeout},
      transactional_(config.kafka.delivery == Delivery::kTransactional),
      topic_template_(config.kafka.topic, config.source.name),
      position_topic_(event::position_topic(config.source.name, config.forwarder.name)),
      encoder_(config.source.name) {}

KafkaSink::~KafkaSink() {
  closing_ = true;
}

std::optional<Position> KafkaSink::take_over() {
  kafka::Consumer consumer(options_);
  kafka::Admin(consumer).ensure_topic(position_topic_spec(position_topic_, config_.kafka),
                                      config_.kafka.create_topics);
  if (!topic_template_.varies()) {
    only_topic_ = &open_topic(consumer, topic_template_.expand("", ""));
  }

  make_producers();
  show_to_producers(position_topic_);
  if (only_topic_ != nullptr) {
    show_to_producers(only_topic_->name);
  }
  if (transactional_) {
    for (const auto& producer : producers_) {
      check_not_cancelled();
      producer->init_transactions();
    }
  }

  const std::optional<std::string> text = consumer.last_value(position_topic_, 0);
  std::optional<Position> position = text ? parse_position(*text) : std::nullopt;
  if (text && !position) {
    log::warn("the last record of topic {} is not a position", position_topic_);
  }
  return position;
}

void KafkaSink::announce(const event::RefillNotice& notice, const std::vector<TableName>& tables) {
  event::RefillNotice dated = notice;
  dated.at = std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
  refill_record_ = event::refill_value(dated, config_.source.name, config_.forwarder.name);
  ++state_.refills;
  if (only_topic_ != nullptr) {
    tell_of_refill(*only_topic_);
    return;
  }
  for (const auto& [schema, table] : tables) {
    const std::string name = topic_template_.expand(schema, table);
    if (kafka::Admin(*producers_.front()).find_topic(name)) {
      tell_of_refill(open_topic(*producers_.front(), name));
    }
  }
}

std::size_t KafkaSink::add(const event::Row& row, std::optional<event::Timestamp> committed_at) {
  const std::size_t before = filling_.bytes();
  Topic& topic = route(row);
  if (!committed_at) {
    tell_of_refill(topic);
  }
  encoder_.encode(row, committed_at, topic.max_record_bytes,
                  [this, &topic](std::string_view key, std::string_view value) {
                    filling_.add({.topic = topic.name, .key = key, .value = value});
                  });
  filling_.count_event();
  return filling_.bytes() - before;
}

void KafkaSink::publish(const Position& position) {
  std::swap(filling_, in_flight_);
  kafka::Producer& producer = *producers_[batches_++ % producers_.size()];
  worker_.start([this, &producer, position] {
    try {
      send_batch(producer, position_text(position));
    } catch (const kafka::Error&) {
      if (transactional_) {
        producer.try_abort_transaction();
      }
      throw;
    }
  });
}

bool KafkaSink::published() {
  if (!worker_.finished()) {
    return false;
  }
  state_.events += in_flight_.events();
  state_.bytes += in_flight_.bytes();
  in_flight_.clear();
  return true;
}

// Kafka acknowledges a commit before it has written the markers, and until then refuses that
// producer's next transaction, which librdkafka tries again only after 20 ms. Another producer can
// begin at once. There is still only one transaction at a time, so the order is the same.
//
// The first producer must be both the first to be fenced and the first to write. Of two instances
// that take over together, the one that fenced it last is then the only one that can begin.
void KafkaSink::make_producers() {
  const std::string prefix = transactional_id_prefix(config_.source.name, config_.forwarder.name);
  for (const std::string& own_id :
       transactional_ ? std::vector{prefix + "1", prefix + "2"} : std::vector{std::string()}) {
    producers_.push_back(std::make_unique<kafka::Producer>(
        options_, kafka::ProducerSettings{own_id, producer_batch_bytes_}));
  }
}

// Unless it has looked a topic up, a producer waits up to a second with the first record.
void KafkaSink::show_to_producers(const std::string& topic) {
  for (const auto& producer : producers_) {
    kafka::Admin(*producer).find_topic(topic);
  }
}

KafkaSink::Topic& KafkaSink::route(const event::Row& row) {
  if (only_topic_ != nullptr) {
    return *only_topic_;
  }
  table_key_.assign(row.schema).append(1, '\0').append(row.table);
  Topic*& topic = topic_of_table_[table_key_];
  if (topic == nullptr) {
    topic = &open_topic(*producers_.front(), topic_template_.expand(row.schema, row.table));
  }
  return *topic;
}

KafkaSink::Topic& KafkaSink::open_topic(kafka::Client& client, const std::string& name) {
  if (const auto known = topics_.find(name); known != topics_.end()) {
    return known->second;
  }
  kafka::Admin admin(client);
  const kafka::TopicInfo info =
      admin.ensure_topic({.name = name,
                          .partitions = config_.kafka.partitions,
                          .replication_factor = config_.kafka.replication_factor},
                         config_.kafka.create_topics);
  const std::size_t max_record_bytes = admin.max_record_bytes(name);
  if (const std::size_t fitting = std::max(max_record_bytes, kSmallestBatchBytes);
      fitting < producer_batch_bytes_) {
    producer_batch_bytes_ = fitting;
    if (!producers_.empty()) {
      throw kafka::Error(fmt::format("topic {} needs a producer with smaller batches", name));
    }
  }
  warn_of_compaction(admin, name);
  show_to_producers(name);
  return topics_[name] = {name, info.partitions, max_record_bytes};
}

// A consumer may read any one partition, and must learn of the refill before the repeats.
void KafkaSink::tell_of_refill(Topic& topic) {
  if (std::exchange(topic.knows_of_refill, true)) {
    return;
  }
  const std::string key = event::refill_key(config_.forwarder.name);
  for (int partition = 0; partition < topic.partitions; ++partition) {
    filling_.add({topic.name, key, refill_record_, partition});
  }
}

void KafkaSink::send_batch(kafka::Producer& producer, const std::string& position) {
  check_not_cancelled();
  if (transactional_) {
    producer.begin_transaction();
  }
  for (const kafka::Record& record : in_flight_.records()) {
    producer.send_borrowed(record);
  }
  if (!transactional_) {
    producer.flush();
  }
  check_not_cancelled();
  producer.send({position_topic_, kPositionKey, position, 0});
  if (transactional_) {
    producer.commit_transaction();
  } else {
    producer.flush();
  }
}

void KafkaSink::check_not_cancelled() const {
  if (options_.cancelled()) {
    throw kafka::Error("interrupted before a write to Kafka");
  }
}

}  // namespace tupletrail::forward
