#include "forward/maintenance.hpp"

#include "source/session.hpp"
#include "base/log.hpp"
#include "base/sleep.hpp"

namespace tupletrail::forward {
namespace {

void maintain(const Config& config, const std::stop_token& stop) {
  postgres::Connection connection =
      open_session(session_options(config, [&stop] { return stop.stop_requested(); }));
  const postgres::Result done =
      connection.query("SELECT action, segment, detail FROM audit.maintain()");
  for (int row = 0; row < done.rows(); ++row) {
    log::info("maintenance: {}{}{}", done.text(row, 0),
              done.is_null(row, 1) ? "" : " segment " + done.text(row, 1),
              done.is_null(row, 2) ? "" : ": " + done.text(row, 2));
  }
}

}  // namespace

std::jthread start_maintenance(const Config& config, ForwarderState& state) {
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
