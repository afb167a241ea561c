// The configuration file's contents, checked and with every default filled in.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "collect/checks/check.hpp"
#include "serve/config.hpp"
#include "collect/archive/config.hpp"
#include "collect/config.hpp"
#include "config/notify.hpp"
#include "collect/search/config.hpp"
#include "event/format.hpp"
#include "base/log_settings.hpp"
#include "forward/rules/rule.hpp"

namespace tupletrail {

struct SourceConfig {
  std::string name;      // 1 to 52 of [A-Za-z0-9_.-]
  std::string postgres;  // a libpq string or URI, which may be empty or hold a password
};

struct ForwarderConfig {
  std::string name;  // 1 to 52 of [a-z0-9_], so that tupletrail_<name> is a legal slot name
  std::chrono::milliseconds maintain_every = std::chrono::minutes(1);
};

enum class Delivery : std::uint8_t { kTransactional, kAtLeastOnce };

struct KafkaConfig {
  std::vector<std::string> brokers;
  std::string topic = "audit.{source}";  // may use {source}, {schema} and {table}
  bool create_topics = true;
  int partitions = 6;
  int replication_factor = -1;  // -1 asks for the broker's default
  Delivery delivery = Delivery::kTransactional;
  event::Format format = event::Format::kJson;
  std::map<std::string, std::string> properties;  // for librdkafka; values may be secret
};

struct ListenAddress {
  std::string host;
  std::uint16_t port = 0;
};

struct HttpConfig {
  std::optional<ListenAddress> listen;
};

struct Config {
  SourceConfig source;
  ForwarderConfig forwarder;
  KafkaConfig kafka;
  rules::Rules rules;
  checks::Checks checks;
  StoreConfig store;
  CollectorConfig collector;
  MirrorConfig mirror;
  std::optional<SearchConfig> search;
  std::optional<ArchiveConfig> archive;
  std::optional<NotifyConfig> notify;
  HttpConfig http;
  ApiConfig api;
  log::Settings log;
};

}  // namespace tupletrail
