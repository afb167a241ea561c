// Looks at topics and creates them, through a producer's or consumer's connections. Another
// thread may use that client meanwhile.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "clients/kafka/client.hpp"

namespace tupletrail::kafka {

struct TopicInfo {
  std::string name;
  int partitions = 0;
  int replicas = 0;
};

struct TopicSpec {
  std::string name;
  int partitions = 1;
  int replication_factor = -1;  // -1 asks for the broker's default
  // A broker may compact by default, which would keep only each row's last event.
  Properties settings = {{"cleanup.policy", "delete"}};
  // If not empty, the name to use when another topic has `name` but for . and _.
  std::string spare_name = {};
};

class Admin {
 public:
  explicit Admin(Client& client) : client_(client) {}

  std::vector<TopicInfo> list_topics();

  // Nothing if the topic does not exist.
  std::optional<TopicInfo> find_topic(const std::string& name);

  // Nothing if the broker will not tell this client.
  std::optional<Properties> topic_settings(const std::string& name);

  // Nothing if it exists under neither of its names.
  std::optional<TopicInfo> find_topic(const std::string& name, const std::string& spare_name);

  // Returns once the topic can be used, under either name. A missing one is an Error unless
  // `may_create`.
  TopicInfo ensure_topic(const TopicSpec& spec, bool may_create);

  // The most that one record's key and value may take together in this topic.
  std::size_t max_record_bytes(const std::string& name);

 private:
  // False if Kafka refuses the name, and there is a spare one.
  bool create_topic(const TopicSpec& spec);

  Client& client_;
};

}  // namespace tupletrail::kafka
