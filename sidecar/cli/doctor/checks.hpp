#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/finding.hpp"
#include "cli/config.hpp"
#include "clients/kafka/admin.hpp"
#include "source/tables.hpp"

namespace tupletrail::doctor {

using Level = Finding::Level;

void check_kafka(const Config& config, const std::vector<source::Table>& tables,
                 Findings& findings);

// Judges a topic of events by its settings.
Findings judge_topic(const kafka::TopicInfo& topic, kafka::Properties settings);

}  // namespace tupletrail::doctor
