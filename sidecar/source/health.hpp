// What an audited database shows of the pipeline's health.
#pragma once

#include <string>

#include "query/health.hpp"
#include "source/config.hpp"
#include "source/status.hpp"

namespace tupletrail::source {

// `needs_forwarder` says whether the events are meant to leave the outbox.
health::View judge_status(const StatusReport& status, const health::Config& config,
                          bool needs_forwarder);

health::Part never_forwarded(const std::string& forwarder, bool is_needed);
health::View unreachable(const std::string& name, const std::string& why);

// The reason for a failure goes only to the log.
health::View look_at(const SourceConfig& source, const health::Config& config,
                     bool needs_forwarder);

}  // namespace tupletrail::source
