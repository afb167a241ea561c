#include "forward/kafka_sink.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/log.hpp"
#include "clients/kafka/admin.hpp"
#include "clients/kafka/consumer.hpp"
#include "event/topic.hpp"

namespace tupletrail::forward {
namespace {

constexpr auto kKafkaTimeout = std::chrono::seconds(15);
// A sign of life for when there is no new position, as while a refill waits for a transaction.
constexpr auto kRepeatPositionAfter = std::chrono::milliseconds(2500);
constexpr std::size_t kLongestErrorBytes = 300;
constexpr std::string_view kPositionKey = "position";
constexpr std::size_t kSmallestBatchBytes = 1024;
// What a dropped event counts for, so that a batch of them ends and the position moves on.
constexpr std::size_t kDroppedEventBytes = 64;

kafka::TopicSpec position_topic_spec(const std::string& name, const KafkaConfig& config) {
  return {.name = name,
          .partitions = 1,
          .replication_factor = config.replication_factor,
          .settings = {{"cleanup.policy", "compact"}}};
}

std::vector<std::string> topic_templates(const Config& config, const rules::Rules& rules) {
  std::set patterns{event::TopicTemplate(config.kafka.topic, config.source.name).pattern()};
  for (const rules::Rule& rule : rules) {
    if (rule.action == rules::Action::kRoute) {
      patterns.insert(event::TopicTemplate(rule.topic, config.source.name).pattern());
    }
  }
  return {patterns.begin(), patterns.end()};
}

void warn_of_compaction(kafka::Admin& admin, const std::string& topic) {
  kafka::Properties settings = admin.topic_settings(topic).value_or(kafka::Properties());
  if (settings["cleanup.policy"].find("compact") != std::string::npos) {
    log::warn("topic {} is compacted, so Kafka will delete all but each row's last event", topic);
  }
}

}  // namespace

KafkaSink::KafkaSink(const Config& config, State& state, Claimant claimant,
                     const postgres::Options& source, std::size_t& producer_batch_bytes,
                     std::optional<Sealing> sealing)
    : config_(config),
      state_(state),
      claimant_(std::move(claimant)),
      producer_batch_bytes_(producer_batch_bytes),
      lead_ended_(source.cancelled),
      options_(config.kafka.client(kKafkaTimeout, [this] { return cancelled(); })),
      transactional_(config.kafka.delivery == Delivery::kTransactional),
      position_topic_(event::position_topic(config.source.name, config.forwarder.name)),
      router_(state.rules, config.kafka.topic, config.source.name),
      formatter_(config.kafka.format, config.source.name, source),
      sealing_(std::move(sealing)),
      entries_(config.source.name),
      worker_(kRepeatPositionAfter) {}

KafkaSink::~KafkaSink() {
  closing_ = true;
}

std::optional<Position> KafkaSink::take_over() {
  const Trouble::KafkaWait wait(state_.trouble);
  kafka::Consumer consumer(options_);
  kafka::Admin(consumer).ensure_topic(position_topic_spec(position_topic_, config_.kafka),
                                      config_.kafka.create_topics);
  if (const event::TopicTemplate own(config_.kafka.topic, config_.source.name);
      !own.varies() || sealing_) {
    home_ = &open_topic(consumer, own.expand("audit", "outbox"), own.spare("audit", "outbox"));
  }
  if (const auto name = formats::notices_topic(config_.kafka.format, config_.source.name)) {
    notices_ = &open_topic(consumer, *name);
  }

  make_producers();
  show_to_producers(position_topic_);
  for (const auto& [name, topic] : topics_) {
    show_to_producers(topic.destination.topic);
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
  take_up_chains(position);
  if (position) {
    position->chains.reset();
    write(nullptr, *position);
  }
  worker_.when_idle([this] {
    if (held_) {
      write(nullptr, *held_);
    }
  });
  return position;
}

void KafkaSink::take_up_chains(const std::optional<Position>& position) {
  std::optional<Chains> chains = position ? position->chains : std::nullopt;
  if (!sealing_) {
    if (chains && config_.seal.private_key.empty()) {
      log::warn("this forwarder has sealed before, and has no seal.private_key now");
    }
    idle_chains_ = std::move(chains);
    return;
  }
  const source::SealingFacts& facts = sealing_->facts;
  if (!chains) {
    chains = begin_chains(facts.published_at ? "position_lost" : "first");
    chains->follows = facts.published_at;
  }
  chains->sealed_since = std::min(chains->sealed_since.value_or(facts.since), facts.since);
  log::info("sealing with key {}, in chain {}", sealing_->key.id(), chains->id);
  sealer_.emplace(sealing_->key, config_.source.name, config_.forwarder.name, home_->destination,
                  std::move(*chains));
}

void KafkaSink::announce(const event::RefillNotice& notice,
                         const std::vector<source::Table>& tables) {
  event::RefillNotice dated = notice;
  dated.at = current_time();
  refill_record_ =
      formatter_.reformat(event::refill_value(dated, config_.source.name, config_.forwarder.name));
  refill_ = {notice.watermark, notice.diverged};
  ++state_.refills;
  if (notices_ != nullptr) {
    tell_of_refill(*notices_);
    return;
  }
  const rules::Rules rules = state_.rules.current().rules;
  const auto topics_of = [&](const source::Table& name) {
    return rules::possible_topics(rules, config_.kafka.topic, config_.source.name, name.schema,
                                  name.table);
  };
  std::set<rules::TopicName> names = topics_of({});
  for (const source::Table& table : tables) {
    names.merge(topics_of(table));
  }
  for (const auto& [name, spare] : names) {
    if (topics_.contains(name) || kafka::Admin(*producers_.front()).find_topic(name, spare)) {
      tell_of_refill(open_topic(*producers_.front(), name, spare));
    }
  }
}

std::size_t KafkaSink::add(const event::Row& row, std::optional<Timestamp> committed_at) {
  const rules::Verdict verdict = router_.route(row, formatter_.origins());
  if (verdict.counter != nullptr) {
    filling_.count_match(*verdict.counter);
  }
  if (verdict.topic == nullptr) {
    if (sealing_) {
      filling_.draft().note_dropped(*verdict.rule, row.at);
    }
    return kDroppedEventBytes;
  }
  const std::size_t before = filling_.bytes();
  Topic& topic = open_topic(*producers_.front(), verdict.topic->name, verdict.topic->spare);
  if (!committed_at && notices_ == nullptr) {
    tell_of_refill(topic);
  }
  event::Row salted = row;
  if (sealing_) {
    filling_.draft().topic(topic.destination).events.push_back(entries_.entry_for(salted));
  }
  formatter_.format(salted, committed_at, topic.destination,
                    notices_ != nullptr ? &notices_->destination : nullptr,
                    [this](const kafka::Record& record) { filling_.add(record); });
  filling_.count_event();
  return filling_.bytes() - before;
}

void KafkaSink::publish(const Position& position) {
  std::swap(filling_, in_flight_);
  worker_.start([this, position] { write(&in_flight_, position); });
}

bool KafkaSink::published() {
  if (!worker_.finished()) {
    return false;
  }
  state_.events += in_flight_.events();
  state_.bytes += in_flight_.bytes();
  in_flight_.add_matches_to_rules();
  in_flight_.clear();
  return true;
}

void KafkaSink::report_source_error(std::string_view error) {
  const std::scoped_lock lock(source_mutex_);
  source_error_ = error.substr(0, std::min(error.find('\n'), kLongestErrorBytes));
}

// Kafka acknowledges a commit before it has written the markers, and until then refuses that
// producer's next transaction, which librdkafka tries again only after 20 ms. Another producer can
// begin at once. There is still only one transaction at a time, so the order is the same.
//
// The first producer must be both the first to be fenced and the first to write. Of two instances
// that take over together, the one that fenced it last is then the only one that can begin.
void KafkaSink::make_producers() {
  const std::string prefix =
      event::transactional_id_prefix(config_.source.name, config_.forwarder.name);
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

KafkaSink::Topic& KafkaSink::open_topic(kafka::Client& client, const std::string& name,
                                        const std::string& spare_name) {
  if (const auto known = topics_.find(name); known != topics_.end()) {
    return known->second;
  }
  const Trouble::KafkaWait wait(state_.trouble);
  kafka::Admin admin(client);
  const kafka::TopicInfo info =
      admin.ensure_topic({.name = name,
                          .partitions = config_.kafka.partitions,
                          .replication_factor = config_.kafka.replication_factor,
                          .spare_name = spare_name},
                         config_.kafka.create_topics);
  const std::size_t max_record_bytes = admin.max_record_bytes(info.name);
  if (const std::size_t fitting = std::max(max_record_bytes, kSmallestBatchBytes);
      fitting < producer_batch_bytes_) {
    producer_batch_bytes_ = fitting;
    if (!producers_.empty()) {
      throw kafka::Error(fmt::format("topic {} needs a producer with smaller batches", info.name));
    }
  }
  warn_of_compaction(admin, info.name);
  show_to_producers(info.name);
  return topics_[name] = {{info.name, max_record_bytes}, info.partitions};
}

// A consumer may read any one partition, and must learn of the refill before the repeats.
void KafkaSink::tell_of_refill(Topic& topic) {
  if (std::exchange(topic.knows_of_refill, true)) {
    return;
  }
  if (sealing_) {
    filling_.draft().topic(topic.destination).refill = refill_;
  }
  const std::string key = event::refill_key(config_.forwarder.name);
  for (int partition = 0; partition < topic.partitions; ++partition) {
    filling_.add({topic.destination.topic, key, refill_record_, partition});
  }
}

void KafkaSink::write(Batch* batch, Position position) {
  const Trouble::KafkaWait wait(state_.trouble);
  position.claimant = claimant_;
  position.written_at = current_time();
  position.topics = topic_templates(config_, state_.rules.current().rules);
  {
    const std::scoped_lock lock(source_mutex_);
    position.source_error = source_error_;
  }
  kafka::Producer& producer = *producers_[batches_++ % producers_.size()];
  try {
    send_batch(producer, batch, position);
  } catch (const kafka::Error&) {
    if (transactional_) {
      producer.try_abort_transaction();
    }
    throw;
  }
  held_ = position;
  state_.complete_to_us = position.complete_to.value_or(Timestamp()).time_since_epoch().count();
}

void KafkaSink::send_batch(kafka::Producer& producer, Batch* batch, Position& position) {
  check_not_cancelled();
  if (transactional_) {
    producer.begin_transaction();
  }
  if (batch != nullptr) {
    for (const kafka::Record& record : batch->records()) {
      producer.send_borrowed(record);
    }
  }
  if (sealer_) {
    const SealDraft nothing;
    send_seals(producer, batch != nullptr ? batch->draft() : nothing);
  }
  position.chains = sealer_ ? sealer_->chains() : idle_chains_;
  if (!transactional_) {
    producer.flush();
  }
  check_not_cancelled();
  producer.send({position_topic_, kPositionKey, position_text(position), 0});
  if (transactional_) {
    producer.commit_transaction();
  } else {
    producer.flush();
  }
}

// All of a chain goes to one partition, so that it arrives in order.
void KafkaSink::send_seals(kafka::Producer& producer, const SealDraft& draft) {
  const Timestamp now = current_time();
  const std::string key = event::seal_key(config_.forwarder.name);
  sealer_->seal(draft, now, now - sealer_->chains().listed_at >= config_.seal.every,
                [&](std::string_view topic, const std::string& json) {
                  producer.send({topic, key, formatter_.reformat(json), 0});
                });
}

bool KafkaSink::cancelled() const {
  const std::scoped_lock lock(source_mutex_);
  return closing_ || (source_error_ ? !transactional_ || signals::stop_requested() : lead_ended_());
}

void KafkaSink::check_not_cancelled() const {
  if (cancelled()) {
    throw kafka::Error("interrupted before a write to Kafka");
  }
}

}  // namespace tupletrail::forward
