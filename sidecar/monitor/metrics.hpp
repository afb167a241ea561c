#pragma once

#include <optional>
#include <string>

#include "config/config.hpp"
#include "monitor/forwarder_state.hpp"
#include "status/report.hpp"

namespace tupletrail {

// Prometheus's text format. Without a report, the figures that come from the database are left out.
std::string forwarder_metrics(const Config& config, const ForwarderState& state,
                              const std::optional<StatusReport>& report);

}  // namespace tupletrail
