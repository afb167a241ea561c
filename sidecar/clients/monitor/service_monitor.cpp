#include "clients/monitor/service_monitor.hpp"

#include <systemd/sd-daemon.h>

#include <utility>

#include "base/log.hpp"
#include "base/signals.hpp"
#include "base/sleep.hpp"

namespace tupletrail {

ServiceMonitor::ServiceMonitor(const std::optional<ListenAddress>& address, Service service)
    : service_(std::move(service)) {
  if (!service_.reload) {
    service_.reload = [] {
      log::warn("SIGHUP changes nothing; restart to apply a new configuration");
    };
  }
  if (address) {
    listener_.emplace(*address, service_.metrics,
                      [this] { return service_.is_ready() && !signals::stop_requested(); });
  }
  notifier_ =
      std::jthread([this](const std::stop_token& stop) { attend_to_service_manager(stop); });
}

// Ready does not wait for the servers: a unit must start while Kafka is down.
void ServiceMonitor::attend_to_service_manager(const std::stop_token& stop) const {
  constexpr auto kNotifyEvery = std::chrono::milliseconds(250);
  sd_notify(0, "READY=1");
  std::string_view told;
  while (!stop.stop_requested() && !signals::stop_requested()) {
    if (const std::string_view now = service_.activity(); std::exchange(told, now) != now) {
      sd_notify(0, fmt::format("STATUS={}", now).c_str());
    }
    if (signals::take_reload_request()) {
      service_.reload();
    }
    sleep_for(stop, kNotifyEvery);
  }
  sd_notify(0, "STOPPING=1");
}

}  // namespace tupletrail
