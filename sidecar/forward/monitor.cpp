#include "forward/monitor.hpp"

#include <mutex>

#include "base/log.hpp"
#include "clients/monitor/service_monitor.hpp"
#include "clients/postgres/session.hpp"
#include "forward/metrics.hpp"

namespace tupletrail::forward {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kReportLifetime = std::chrono::seconds(1);
constexpr auto kReportTimeout = std::chrono::seconds(5);

std::string_view activity(const State& state) {
  if (!state.ready) {
    return "connecting";
  }
  if (!state.leader) {
    return "standing by";
  }
  return state.refilling ? "refilling" : "streaming";
}

}  // namespace

// Asks the source database at most once a second, however many scrapes come.
class ReportCache {
 public:
  explicit ReportCache(std::string conninfo) : conninfo_(std::move(conninfo)) {}

  std::optional<source::StatusReport> get() {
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
      // Without the setting, the server would go on with a query that we have given up on.
      postgres::Connection connection = postgres::open_session(
          {.conninfo = conninfo_,
           .application_name = "tupletrail metrics",
           .timeout = kReportTimeout,
           .settings = {{"statement_timeout", fmt::format("{}s", kReportTimeout.count())}}});
      report_ = source::read_status(connection);
    } catch (const postgres::Error& error) {
      log::debug("no figures for /metrics: {}", error.what());
      report_.reset();
    }
  }

  std::string conninfo_;
  std::mutex mutex_;
  Clock::time_point expires_;
  std::optional<source::StatusReport> report_;
};

struct Monitor::Parts {
  explicit Parts(const Config& config) : reports(config.source.postgres) {}

  ReportCache reports;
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
