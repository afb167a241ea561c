#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/config.hpp"
#include "clients/kafka/admin.hpp"

namespace tupletrail::doctor {

// A problem stops forwarding or loses events. A warning is a risk.
enum class Level : std::uint8_t { kOk, kWarning, kProblem };

struct Finding {
  Level level;
  std::string check;
  std::string detail;
  std::string fix = {};
};

using Findings = std::vector<Finding>;

struct TableName {
  std::string schema;
  std::string table;
};

// Returns the audited tables, as far as they could be read.
std::vector<TableName> check_postgres(const Config& config, Findings& findings);

void check_kafka(const Config& config, const std::vector<TableName>& tables, Findings& findings);

// Judges a topic of events by its settings.
Findings judge_topic(const kafka::TopicInfo& topic, kafka::Properties settings);

}  // namespace tupletrail::doctor
