// The section `forwarder`, and all else that a forwarder is told.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "config/common.hpp"
#include "config/kafka.hpp"
#include "config/seal.hpp"
#include "forward/rules/rule.hpp"
#include "query/health.hpp"
#include "source/config.hpp"

namespace tupletrail {

struct ForwarderConfig {
  std::string name;  // 1 to 52 of [a-z0-9_], so that tupletrail_<name> is a legal slot name
  std::chrono::milliseconds maintain_every = std::chrono::minutes(1);
  std::optional<std::int64_t> max_retained_wal_bytes = std::int64_t{10} << 30;
};

ConfigKeys forwarder_keys(ForwarderConfig& forwarder);
std::string default_forwarder_name(const std::string& source_name);

namespace forward {

struct Config {
  SourceConfig source;
  ForwarderConfig forwarder;
  KafkaConfig kafka;
  rules::Rules rules;
  HttpConfig http;
  health::Config health;
  SealConfig seal;
};

}  // namespace forward

}  // namespace tupletrail
