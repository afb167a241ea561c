#include "clients/monitor/service_monitor.hpp"

#include <fmt/core.h>

#include <systemd/sd-daemon.h>

#include <utility>

#include "base/log.hpp"
#include "base/metrics.hpp"
#include "base/signals.hpp"
#include "base/sleep.hpp"

namespace tupletrail {

ServiceMonitor::ServiceMonitor(const std::optional<http::Address>& address, Service service)
    : service_(std::move(service)) {
  if (!service_.reload) {
    service_.reload = [] {
      log::warn("SIGHUP changes nothing; restart to apply a new configuration");
    };
  }
  if (address) {
    constexpr int kMostConnections = 256;
    server_.emplace(http::ServerOptions{.address = *address, .most_connections = kMostConnections},
                    [this](const http::Received& request) { return answer(request); });
    log::info("serving /metrics, /healthz and /readyz on {}:{}", address->host, address->port);
  }
  notifier_ =
      std::jthread([this](const std::stop_token& stop) { attend_to_service_manager(stop); });
}

http::Reply ServiceMonitor::answer(const http::Received& request) const {
  if (request.method != "GET" && request.method != "HEAD") {
    return http::wrong_method("GET, HEAD");
  }
  if (request.path() == "/metrics") {
    return {.body = service_.metrics(), .content_type = kMetricsContentType};
  }
  if (request.path() == "/readyz") {
    return service_.is_ready() && !signals::stop_requested()
               ? http::text_reply("ready\n")
               : http::text_reply("not ready\n", http::Status::kUnavailable);
  }
  return request.path() == "/healthz" ? http::text_reply("ok\n") : http::no_such_route();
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
