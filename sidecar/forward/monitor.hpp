#pragma once

#include <functional>
#include <memory>

#include "forward/config.hpp"
#include "forward/state.hpp"

namespace tupletrail::forward {

// Shows a forwarder's state to the outside for as long as it lives: to systemd, and at /metrics,
// /healthz and /readyz if http.listen is set. It asks the database for the backlog itself, so the
// figures keep moving while the forwarder is stuck.
class Monitor {
 public:
  // Throws if the address cannot be listened on. `reload` is called after a SIGHUP, on another
  // thread.
  Monitor(const Config& config, const State& state, std::function<void()> reload);
  ~Monitor();
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace tupletrail::forward
