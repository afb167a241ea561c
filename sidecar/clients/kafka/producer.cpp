#include "clients/kafka/producer.hpp"

#include <fmt/format.h>
#include <librdkafka/rdkafka.h>

#include <array>
#include <utility>

namespace tupletrail::kafka {
namespace {

constexpr int kAbortTimeoutMs = 1000;
constexpr int kFullQueueWaitMs = 10;

Properties defaults(const ProducerSettings& settings) {
  Properties properties{{"compression.type", "lz4"},
                        {"message.max.bytes", "100000000"},
                        {"queue.buffering.max.kbytes", "65536"},
                        {"topic.metadata.propagation.max.ms", "5000"}};
  if (settings.transactional_id.empty()) {
    // A record that timed out would leave a gap before the ones that follow it.
    properties["message.timeout.ms"] = "0";
  } else {
    properties["transaction.timeout.ms"] = "30000";
  }
  return properties;
}

Properties required(const ProducerSettings& settings) {
  Properties properties{{"enable.idempotence", "true"},
                        {"partitioner", "murmur2_random"},
                        {"batch.size", std::to_string(settings.batch_bytes)}};
  if (settings.transactional_id.empty()) {
    // Otherwise the records behind a refused one are written, and overtake it.
    properties["enable.gapless.guarantee"] = "true";
  } else {
    properties["transactional.id"] = settings.transactional_id;
  }
  return properties;
}

}  // namespace

Producer::Producer(Options options, const ProducerSettings& settings)
    : Client(Kind::kProducer, std::move(options), defaults(settings), required(settings),
             [](rd_kafka_conf_t* conf) {
               rd_kafka_conf_set_dr_msg_cb(
                   conf, [](rd_kafka_t*, const rd_kafka_message_t* message, void* client) {
                     auto* self = static_cast<Producer*>(static_cast<Client*>(client));
                     if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
                       self->note_progress();
                     } else if (self->delivery_failure_.empty()) {
                       self->failed_topic_ = rd_kafka_topic_name(message->rkt);
                       self->delivery_failure_ = rd_kafka_err2str(message->err);
                     }
                   });
             }),
      transactional_id_(settings.transactional_id) {}

Producer::~Producer() {
  rd_kafka_purge(handle(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
  rd_kafka_poll(handle(), 0);
  close();
}

void Producer::send(const Record& record) {
  enqueue(record, RD_KAFKA_MSG_F_COPY);
}

void Producer::send_borrowed(const Record& record) {
  enqueue(record, 0);
}

void Producer::enqueue(const Record& record, int flags) {
  rd_kafka_topic_t* topic = topic_handle(record.topic);
  topics_written_.insert(topic);
  const auto accepted = [&] {
    // librdkafka only reads the value.
    void* value = const_cast<char*>(record.value.data());
    if (rd_kafka_produce(topic, record.partition, flags, value, record.value.size(),
                         record.key.data(), record.key.size(), nullptr) == 0) {
      return true;
    }
    const rd_kafka_resp_err_t error = rd_kafka_last_error();
    rd_kafka_poll(handle(), kFullQueueWaitMs);
    if (error == RD_KAFKA_RESP_ERR__STATE) {
      // The transaction has failed, and only another transactional call says why.
      succeeded("write to Kafka", rd_kafka_begin_transaction(handle()));
    }
    check_deliveries();
    if (error != RD_KAFKA_RESP_ERR__QUEUE_FULL) {
      throw failure("write to topic " + std::string(record.topic), rd_kafka_err2str(error));
    }
    return false;
  };
  if (!accepted()) {
    retry("write to Kafka", [&](int /*timeout_ms*/) { return accepted(); });
  }
}

void Producer::flush() {
  retry("write to Kafka", [this](int timeout_ms) {
    const bool flushed = rd_kafka_flush(handle(), timeout_ms) == RD_KAFKA_RESP_ERR_NO_ERROR;
    check_deliveries();
    return flushed;
  });
}

void Producer::init_transactions() {
  const std::string action = "take over transactional id " + transactional_id_;
  retry(action, [&](int timeout_ms) {
    return succeeded(action, rd_kafka_init_transactions(handle(), timeout_ms));
  });
}

void Producer::begin_transaction() {
  constexpr std::string_view kAction = "begin a Kafka transaction";
  topics_written_.clear();
  retry(kAction, [&](int /*timeout_ms*/) {
    return succeeded(kAction, rd_kafka_begin_transaction(handle()));
  });
}

void Producer::commit_transaction() {
  constexpr std::string_view kAction = "commit a Kafka transaction";
  retry(kAction, [&](int timeout_ms) {
    return succeeded(kAction, rd_kafka_commit_transaction(handle(), timeout_ms));
  });
}

void Producer::try_abort_transaction() noexcept {
  rd_kafka_error_destroy(rd_kafka_abort_transaction(handle(), kAbortTimeoutMs));
}

void Producer::check_deliveries() {
  std::array<char, 512> reason{};
  if (rd_kafka_fatal_error(handle(), reason.data(), reason.size()) != 0) {
    throw failure("write to Kafka", reason.data());
  }
  if (!delivery_failure_.empty()) {
    throw failure("write to topic " + failed_topic_, delivery_failure_);
  }
}

// Kafka refuses the transaction as a whole, and librdkafka does not say for which of its topics.
std::string Producer::remedy(const rd_kafka_error_t* error) const {
  if (rd_kafka_error_code(error) != RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) {
    return {};
  }
  std::set<std::string_view> names;
  for (const rd_kafka_topic_t* topic : topics_written_) {
    names.insert(rd_kafka_topic_name(topic));
  }
  return fmt::format("; grant Write on each of the topics {}", fmt::join(names, ", "));
}

// False if the call is to be repeated.
bool Producer::succeeded(std::string_view action, rd_kafka_error_t* outcome) {
  const std::unique_ptr<rd_kafka_error_t, void (*)(rd_kafka_error_t*)> error(
      outcome, rd_kafka_error_destroy);
  if (error && rd_kafka_error_is_retriable(error.get()) == 0) {
    throw failure(action, rd_kafka_error_string(error.get()) + remedy(error.get()));
  }
  check_deliveries();
  return !error;
}

}  // namespace tupletrail::kafka
