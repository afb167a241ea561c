#include "monitor/monitor.hpp"

#include <systemd/sd-daemon.h>

namespace tupletrail {

struct Monitor::Parts {};

Monitor::Monitor(const Config& /*config*/, const ForwarderState& /*state*/) {
  sd_notify(0, "READY=1");
}

Monitor::~Monitor() {
  sd_notify(0, "STOPPING=1");
}

}  // namespace tupletrail
