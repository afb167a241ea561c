#include "forward/monitor.hpp"

#include "base/cached.hpp"
#include "base/log.hpp"
#include "clients/monitor/service_monitor.hpp"
#include "clients/postgres/session.hpp"
#include "forward/metrics.hpp"

namespace tupletrail::forward {
namespace {

std::string_view activity(const State& state) {
  if (!state.ready) {
    return "connecting";
  }
  if (!state.leader) {
    return "standing by";
  }
  return state.refilling ? "refilling" : "streaming";
}

std::optional<source::StatusReport> try_read_status(const std::string& conninfo) {
  try {
    postgres::Connection connection = postgres::open_session(health::quick_look(conninfo));
    return source::read_status(connection);
  } catch (const postgres::Error& error) {
    log::debug("no figures for /metrics: {}", error.what());
    return std::nullopt;
  }
}

}  // namespace

struct Monitor::Parts {
  explicit Parts(const Config& config)
      : reports(health::kReportLifetime,
                [conninfo = config.source.postgres] { return try_read_status(conninfo); }) {}

  Cached<std::optional<source::StatusReport>> reports;
  std::optional<ServiceMonitor> monitor;
};

Monitor::Monitor(const Config& config, const State& state, std::function<void()> reload)
    : parts_(std::make_unique<Parts>(config)) {
  const auto metrics = [config, &state, &reports = parts_->reports] {
    return forwarder_metrics(config, state, reports.get());
  };
  parts_->monitor.emplace(
      config.http.listen,
      ServiceMonitor::Service{.metrics = metrics,
                              .is_ready = [&state] { return state.ready.load(); },
                              .activity = [&state] { return activity(state); },
                              .reload = std::move(reload)});
}

Monitor::~Monitor() = default;

}  // namespace tupletrail::forward
