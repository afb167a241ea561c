#include "clients/kafka/consumer.hpp"

#include <librdkafka/rdkafka.h>

#include <algorithm>

namespace tupletrail::kafka {
namespace {

constexpr std::int64_t kLookBackFactor = 32;

std::string_view view(const void* data, std::size_t size) {
  return {static_cast<const char*>(data), size};
}

}  // namespace

std::optional<Message> read_message(const rd_kafka_message_t& raw) {
  Message message;
  message.topic = raw.rkt != nullptr ? rd_kafka_topic_name(raw.rkt) : "";
  message.partition = raw.partition;
  message.offset = raw.offset;
  if (raw.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
    message.end_of_partition = true;
  } else if (raw.err != RD_KAFKA_RESP_ERR_NO_ERROR) {
    return std::nullopt;
  } else {
    message.key = view(raw.key, raw.key_len);
    message.value = view(raw.payload, raw.len);
    if (const std::int64_t time = rd_kafka_message_timestamp(&raw, nullptr); time >= 0) {
      message.time_ms = time;
    }
  }
  return message;
}

std::string read_action(const rd_kafka_message_t& raw) {
  return raw.rkt != nullptr ? std::string("read topic ") + rd_kafka_topic_name(raw.rkt) : "consume";
}

Consumer::Consumer(Options options)
    : Client(Kind::kConsumer, std::move(options),
             {{"fetch.wait.max.ms", "100"},
              {"fetch.error.backoff.ms", "100"},
              {"queued.max.messages.kbytes", "16384"}},
             {{"isolation.level", "read_committed"},
              {"enable.partition.eof", "true"},
              {"enable.auto.commit", "false"},
              {"auto.commit.enable", "false"},
              {"auto.offset.reset", "earliest"}}),
      queue_(rd_kafka_queue_new(handle()), rd_kafka_queue_destroy),
      message_(nullptr, rd_kafka_message_destroy) {}

Consumer::~Consumer() {
  message_.reset();
  for (const auto& [topic, partition] : assigned_) {
    rd_kafka_consume_stop(topic, partition);
  }
}

void Consumer::assign(const std::string& topic, std::int32_t partition, std::int64_t offset) {
  const std::pair place(topic_handle(topic), partition);
  if (std::erase(assigned_, place) > 0) {
    rd_kafka_consume_stop(place.first, partition);
  }
  if (rd_kafka_consume_start_queue(place.first, partition, offset, queue_.get()) != 0) {
    throw failure("read topic " + topic, rd_kafka_err2str(rd_kafka_last_error()));
  }
  assigned_.push_back(place);
}

std::optional<Message> Consumer::poll(std::chrono::milliseconds timeout) {
  message_.reset(rd_kafka_consume_queue(queue_.get(), static_cast<int>(timeout.count())));
  if (!message_) {
    rd_kafka_poll(handle(), 0);
    return std::nullopt;
  }
  std::optional<Message> message = read_message(*message_);
  if (!message) {
    throw failure(read_action(*message_), rd_kafka_message_errstr(message_.get()));
  }
  return message;
}

OffsetRange Consumer::offsets(const std::string& topic, std::int32_t partition) {
  const std::string action = "find the end of topic " + topic;
  OffsetRange range;
  retry(action, [&](int timeout_ms) {
    const rd_kafka_resp_err_t error = rd_kafka_query_watermark_offsets(
        handle(), topic.c_str(), partition, &range.begin, &range.end, timeout_ms);
    if (error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) {
      throw failure(action, rd_kafka_err2str(error));
    }
    return error == RD_KAFKA_RESP_ERR_NO_ERROR;
  });
  return range;
}

std::optional<std::string> Consumer::last_value(const std::string& topic, std::int32_t partition) {
  const OffsetRange range = offsets(topic, partition);
  std::optional<std::string> value;
  // The last offsets may all be transaction markers and aborted records.
  std::int64_t start = range.end;
  for (std::int64_t back = kLookBackFactor; !value && start > range.begin;
       back *= kLookBackFactor) {
    start = std::max(range.begin, range.end - back);
    assign(topic, partition, start);
    retry("read topic " + topic, [&](int timeout_ms) {
      std::optional<Message> message;
      while ((message = poll(std::chrono::milliseconds(timeout_ms))) &&
             !message->end_of_partition) {
        value = message->value;
      }
      return message.has_value();
    });
  }
  return value;
}

}  // namespace tupletrail::kafka
