#include "forward/maintenance.hpp"

#include "base/log.hpp"
#include "base/sleep.hpp"
#include "source/forwarder.hpp"

namespace tupletrail::forward {
namespace {

void maintain(const Config& config, const std::stop_token& stop) {
  postgres::Connection connection = source::open_forwarder_session(
      {.conninfo = config.source.postgres, .cancelled = cancelled_by(stop)});
  for (const std::string& line : source::maintain(connection)) {
    log::info("maintenance: {}", line);
  }
}

}  // namespace

std::jthread start_maintenance(const Config& config, State& state) {
  return std::jthread([&config, &state](const std::stop_token& stop) {
    for (bool running = true; running; running = sleep_for(stop, config.forwarder.maintain_every)) {
      try {
        maintain(config, stop);
      } catch (const std::exception& error) {
        if (!stop.stop_requested()) {
          ++state.postgres_errors;
          log::warn("maintenance failed: {}", error.what());
        }
      }
    }
  });
}

}  // namespace tupletrail::forward
