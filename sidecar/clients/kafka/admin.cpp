#include "clients/kafka/admin.hpp"

#include <fmt/core.h>
#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "base/log.hpp"

namespace tupletrail::kafka {
namespace {

template <typename Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

constexpr std::size_t kUsualMessageBytes = 1'000'000;
// A broker takes requests of 100 MB unless it is told otherwise.
constexpr std::size_t kLargestMessageBytes = 16'000'000;
// Headers of the batch and the record, and what compression adds to data that it cannot shrink.
constexpr std::size_t kHeaderBytes = 256;
constexpr std::size_t kBytesPerByteOfGrowth = 200;

Owned<const rd_kafka_metadata_t> fetch_metadata(rd_kafka_t* handle, rd_kafka_topic_t* topic,
                                                int timeout_ms) {
  const rd_kafka_metadata_t* metadata = nullptr;
  rd_kafka_metadata(handle, topic == nullptr ? 1 : 0, topic, &metadata, timeout_ms);
  return {metadata, rd_kafka_metadata_destroy};
}

TopicInfo describe(const rd_kafka_metadata_topic_t& topic) {
  return {topic.topic, topic.partition_cnt,
          topic.partition_cnt > 0 ? topic.partitions[0].replica_cnt : 0};
}

// One admin request. Its answer arrives on a queue of its own.
class Request {
 public:
  explicit Request(rd_kafka_t* handle)
      : queue_(rd_kafka_queue_new(handle), rd_kafka_queue_destroy) {}

  [[nodiscard]] rd_kafka_queue_t* queue() const { return queue_.get(); }
  [[nodiscard]] rd_kafka_event_t* answer() const { return answer_.get(); }

  bool wait(int timeout_ms) {
    answer_.reset(rd_kafka_queue_poll(queue(), timeout_ms));
    return answer_ != nullptr;
  }

 private:
  Owned<rd_kafka_queue_t> queue_;
  Owned<rd_kafka_event_t> answer_{nullptr, rd_kafka_event_destroy};
};

Properties settings_of(const rd_kafka_ConfigResource_t* resource) {
  Properties settings;
  std::size_t count = 0;
  const rd_kafka_ConfigEntry_t** entries = rd_kafka_ConfigResource_configs(resource, &count);
  for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
    if (const char* value = rd_kafka_ConfigEntry_value(entry)) {
      settings[rd_kafka_ConfigEntry_name(entry)] = value;
    }
  }
  return settings;
}

std::string policy_refusal(const TopicSpec& spec, const std::string& cause) {
  std::string asked = fmt::format(
      "{} partitions, replication factor {}", spec.partitions,
      spec.replication_factor < 0 ? "of the broker" : std::to_string(spec.replication_factor));
  for (const auto& [name, value] : spec.settings) {
    asked += fmt::format(", {}={}", name, value);
  }
  return fmt::format(
      "the cluster's policy refuses {}, and says \"{}\"; change kafka.partitions or "
      "kafka.replication_factor, or create the topic yourself",
      asked, cause);
}

}  // namespace

std::vector<TopicInfo> Admin::list_topics() {
  std::vector<TopicInfo> topics;
  client_.retry("list Kafka's topics", [&](int timeout_ms) {
    const auto metadata = fetch_metadata(client_.handle(), nullptr, timeout_ms);
    if (metadata) {
      std::ranges::transform(std::span(metadata->topics, metadata->topic_cnt),
                             std::back_inserter(topics), describe);
    }
    return metadata != nullptr;
  });
  return topics;
}

std::optional<TopicInfo> Admin::find_topic(const std::string& name) {
  const std::string action = "look up topic " + name;
  std::optional<TopicInfo> info;
  client_.retry(action, [&](int timeout_ms) {
    const auto metadata = fetch_metadata(client_.handle(), client_.topic_handle(name), timeout_ms);
    if (!metadata || metadata->topic_cnt != 1) {
      return false;
    }
    switch (const rd_kafka_resp_err_t error = metadata->topics[0].err) {
      case RD_KAFKA_RESP_ERR_NO_ERROR:
        info = describe(metadata->topics[0]);
        return true;
      case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
        return true;
      case RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE:
        return false;
      default:
        throw client_.failure(action, rd_kafka_err2str(error));
    }
  });
  return info;
}

std::optional<Properties> Admin::topic_settings(const std::string& name) {
  const std::string action = "read the settings of topic " + name;
  const Owned<rd_kafka_ConfigResource_t> wanted(
      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, name.c_str()),
      rd_kafka_ConfigResource_destroy);
  std::array resources{wanted.get()};
  std::optional<Properties> settings;
  client_.retry(action, [&](int timeout_ms) {
    Request request(client_.handle());
    rd_kafka_DescribeConfigs(client_.handle(), resources.data(), 1, nullptr, request.queue());
    if (!request.wait(timeout_ms) || rd_kafka_event_error(request.answer()) != 0) {
      return false;
    }
    std::size_t count = 0;
    const rd_kafka_ConfigResource_t* resource =
        *rd_kafka_DescribeConfigs_result_resources(request.answer(), &count);
    const rd_kafka_resp_err_t error = rd_kafka_ConfigResource_error(resource);
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) {
      settings = settings_of(resource);
    }
    // Another broker may not have heard of a new topic yet.
    return error != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
  });
  return settings;
}

std::optional<TopicInfo> Admin::find_topic(const std::string& name, const std::string& spare_name) {
  std::optional<TopicInfo> info = find_topic(name);
  try {
    return info || spare_name.empty() ? info : find_topic(spare_name);
  } catch (const Error& error) {
    log::debug("{}", error.what());  // ACLs need not cover a name that is not in use.
    return std::nullopt;
  }
}

TopicInfo Admin::ensure_topic(const TopicSpec& spec, bool may_create) {
  std::optional<TopicInfo> info = find_topic(spec.name, spec.spare_name);
  if (info) {
    return *info;
  }
  if (!may_create) {
    throw Error(fmt::format(
        "topic {} does not exist; create it{}, or set kafka.create_topics to true", spec.name,
        spec.spare_name.empty() ? "" : fmt::format(" ({} if the name collides)", spec.spare_name)));
  }
  TopicSpec made = spec;
  if (!create_topic(made)) {
    made.name = std::exchange(made.spare_name, {});
    log::warn("Kafka refuses the topic name {}, as another is too like it; using {}", spec.name,
              made.name);
    create_topic(made);
  }
  client_.retry("find the new topic " + made.name,
                [&](int /*timeout_ms*/) { return (info = find_topic(made.name)).has_value(); });
  return info.value_or(TopicInfo());
}

std::size_t Admin::max_record_bytes(const std::string& name) {
  Properties settings = topic_settings(name).value_or(Properties());
  const std::string& of_topic = settings["max.message.bytes"];
  std::size_t limit = of_topic.empty() ? kUsualMessageBytes : std::stoul(of_topic);
  limit = std::min(limit, kLargestMessageBytes);
  const Properties& given = client_.options_.properties;
  if (const auto of_client = given.find("message.max.bytes"); of_client != given.end()) {
    limit = std::min(limit, std::stoul(of_client->second));
  }
  return limit - std::min(limit, kHeaderBytes + limit / kBytesPerByteOfGrowth);
}

bool Admin::create_topic(const TopicSpec& spec) {
  const std::string action = "create topic " + spec.name;
  std::array<char, 512> reason{};
  const Owned<rd_kafka_NewTopic_t> topic(
      rd_kafka_NewTopic_new(spec.name.c_str(), spec.partitions, spec.replication_factor,
                            reason.data(), reason.size()),
      rd_kafka_NewTopic_destroy);
  if (!topic) {
    throw client_.failure(action, reason.data());
  }
  for (const auto& [name, value] : spec.settings) {
    rd_kafka_NewTopic_set_config(topic.get(), name.c_str(), value.c_str());
  }
  std::array topics{topic.get()};
  Request request(client_.handle());
  rd_kafka_CreateTopics(client_.handle(), topics.data(), 1, nullptr, request.queue());
  client_.retry(action, [&](int timeout_ms) { return request.wait(timeout_ms); });
  if (rd_kafka_event_error(request.answer()) != 0) {
    throw client_.failure(action, rd_kafka_event_error_string(request.answer()));
  }
  std::size_t count = 0;
  const rd_kafka_topic_result_t* result =
      *rd_kafka_CreateTopics_result_topics(request.answer(), &count);
  const rd_kafka_resp_err_t error = rd_kafka_topic_result_error(result);
  if (error == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION && !spec.spare_name.empty()) {
    return false;
  }
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) {
    log::info("created topic {}", spec.name);
  } else if (error != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) {
    const char* detail = rd_kafka_topic_result_error_string(result);
    const std::string cause = detail != nullptr ? detail : rd_kafka_err2str(error);
    const bool is_policy =
        error == RD_KAFKA_RESP_ERR_POLICY_VIOLATION || error == RD_KAFKA_RESP_ERR_INVALID_CONFIG;
    throw client_.failure(action, is_policy ? policy_refusal(spec, cause) : cause);
  }
  return true;
}

}  // namespace tupletrail::kafka
