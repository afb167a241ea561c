#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/config.hpp"
#include "forward/state.hpp"
#include "base/metric.hpp"
#include "source/status.hpp"

namespace tupletrail {

// Prometheus's text format, with `labels` on every metric, and tupletrail_build_info.
std::string metrics_page(const std::vector<Metric>& metrics,
                         const std::map<std::string, std::string>& labels);

// The same. Without a report, the figures that come from the database are left out.
std::string forwarder_metrics(const Config& config, const ForwarderState& state,
                              const std::optional<StatusReport>& report);

}  // namespace tupletrail
