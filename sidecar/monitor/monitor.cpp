#include "monitor/monitor.hpp"

#include <systemd/sd-daemon.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "monitor/http_listener.hpp"
#include "monitor/metrics.hpp"
#include "process/log.hpp"
#include "process/signals.hpp"

namespace tupletrail {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kReportLifetime = std::chrono::seconds(1);
constexpr auto kReportTimeout = std::chrono::seconds(5);
constexpr auto kNotifyEvery = std::chrono::milliseconds(250);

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

// Ready does not wait for the servers: a unit must start while Kafka is down.
void attend_to_service_manager(const std::stop_token& stop, const ForwarderState& state,
                               const std::function<void()>& reload) {
  sd_notify(0, "READY=1");
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any pause;
  std::string_view told;
  while (!stop.stop_requested() && !signals::stop_requested()) {
    if (const std::string_view now = activity(state); std::exchange(told, now) != now) {
      sd_notify(0, fmt::format("STATUS={}", now).c_str());
    }
    if (signals::take_reload_request()) {
      reload();
    }
    pause.wait_for(lock, stop, kNotifyEvery, [] { return false; });
  }
  sd_notify(0, "STOPPING=1");
}

}  // namespace

struct Monitor::Parts {
  explicit Parts(const Config& config) : reports(config.source.postgres) {}

  ReportCache reports;
  std::optional<HttpListener> listener;
  std::jthread notifier;
};

Monitor::Monitor(const Config& config, const ForwarderState& state, std::function<void()> reload)
    : parts_(std::make_unique<Parts>(config)) {
  if (config.http.listen) {
    parts_->listener.emplace(
        *config.http.listen,
        [config, &state, &reports = parts_->reports] {
          return forwarder_metrics(config, state, reports.get());
        },
        [&state] { return state.ready && !signals::stop_requested(); });
  }
  parts_->notifier = std::jthread(attend_to_service_manager, std::cref(state), std::move(reload));
}

Monitor::~Monitor() = default;

}  // namespace tupletrail
