#include "forward/monitor.hpp"

#include <mutex>

#include "forward/metrics.hpp"
#include "clients/monitor/service_monitor.hpp"
#include "base/log.hpp"

namespace tupletrail {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kReportLifetime = std::chrono::seconds(1);
constexpr auto kReportTimeout = std::chrono::seconds(5);

// Asks the source database at most once a second, however many scrapes come.
class ReportCache {
 public:
  explicit ReportCache(std::string conninfo) : conninfo_(std::move(conninfo)) {}

  std::optional<StatusReport> get() {
    const std::scoped_lock lock(mutex_);
    if (Clock::now() >= expires_) {
      refresh();
      expires_ = Clock::now() + kReportLifetime;
    }
    return report_;
  }

 private:
  void refresh() {
    try {
      postgres::Connection connection({.conninfo = conninfo_,
                                       .application_name = "tupletrail metrics",
                                       .timeout = kReportTimeout});
      // Without this, the server would go on with a query that we have given up on.
      connection.query(fmt::format("SET statement_timeout = '{}s'", kReportTimeout.count()));
      report_ = read_status(connection);
    } catch (const postgres::Error& error) {
      log::debug("no figures for /metrics: {}", error.what());
      report_.reset();
    }
  }

  std::string conninfo_;
  std::mutex mutex_;
  Clock::time_point expires_;
  std::optional<StatusReport> report_;
};

std::string_view activity(const ForwarderState& state) {
  if (!state.ready) {
    return "connecting";
  }
  if (!state.leader) {
    return "standing by";
  }
  return state.refilling ? "refilling" : "streaming";
}

}  // namespace

struct Monitor::Parts {
  explicit Parts(const Config& config) : reports(config.source.postgres) {}

  ReportCache reports;
  std::optional<ServiceMonitor> monitor;
};

Monitor::Monitor(const Config& config, const ForwarderState& state, std::function<void()> reload)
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

}  // namespace tupletrail
