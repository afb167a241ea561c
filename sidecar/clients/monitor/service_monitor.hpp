#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include "clients/monitor/http_listener.hpp"

namespace tupletrail {

// Shows a daemon's state to the outside for as long as it lives: to systemd, and at /metrics,
// /healthz and /readyz if there is an address.
class ServiceMonitor {
 public:
  // All are called from other threads.
  struct Service {
    std::function<std::string()> metrics;
    std::function<bool()> is_ready;
    std::function<std::string_view()> activity;
    std::function<void()> reload = {};  // after a SIGHUP
  };

  // Throws if the address cannot be listened on.
  ServiceMonitor(const std::optional<ListenAddress>& address, Service service);

 private:
  void attend_to_service_manager(const std::stop_token& stop) const;

  Service service_;
  std::optional<HttpListener> listener_;
  std::jthread notifier_;
};

}  // namespace tupletrail
