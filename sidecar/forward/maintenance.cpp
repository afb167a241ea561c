#include "forward/maintenance.hpp"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "base/log.hpp"
#include "base/quantity.hpp"
#include "base/sleep.hpp"
#include "clients/postgres/hosts.hpp"
#include "forward/position.hpp"
#include "source/forwarder.hpp"
#include "source/slots.hpp"

namespace tupletrail::forward {
namespace {

constexpr std::chrono::milliseconds kCheckWalEvery = std::chrono::seconds(2);
constexpr auto kStandbyTimeout = std::chrono::seconds(5);

class Maintenance {
 public:
  Maintenance(const Config& config, State& state, std::stop_token stop)
      : config_(config), state_(state), stop_(std::move(stop)) {}

  void run() {
    const auto every = config_.forwarder.maintain_every;
    Time due;
    for (bool running = true; running;
         running = sleep_for(stop_, std::min(every, kCheckWalEvery))) {
      try_to([this] { limit_wal(); });
      if (const Time now = std::chrono::steady_clock::now(); now >= due) {
        due = now + every;
        try_to([this] { maintain(); });
        try_to([this] { clear_standbys(); });
      }
    }
  }

 private:
  void try_to(const std::function<void()>& work) {
    try {
      work();
    } catch (const std::exception& error) {
      connection_.reset();
      if (!stop_.stop_requested()) {
        ++state_.postgres_errors;
        log::warn("maintenance failed: {}", error.what());
      }
    }
  }

  postgres::Connection& primary() {
    if (!connection_) {
      connection_.emplace(source::open_forwarder_session(
          {.conninfo = config_.source.postgres, .cancelled = cancelled_by(stop_)}));
    }
    return *connection_;
  }

  void limit_wal() {
    const std::optional<std::int64_t> limit = config_.forwarder.max_retained_wal_bytes;
    if (!limit) {
      return;
    }
    if (const auto bytes = source::give_up_slot_beyond(primary(), config_.forwarder.name,
                                                       state_.walsender_pid, *limit)) {
      log::warn(
          "gave up the replication slot, which kept {} of WAL, more than "
          "forwarder.max_retained_wal; a refill will publish the waiting events from the outbox",
          format_size(*bytes));
    }
  }

  void maintain() {
    for (const std::string& line : source::maintain(primary())) {
      log::info("maintenance: {}", line);
    }
  }

  void clear_standbys() {
    for (const postgres::Host& host : postgres::listed_hosts(config_.source.postgres)) {
      std::optional<postgres::Connection> other = reach(host);
      if (other && source::drop_slot_on_standby(primary(), *other, config_.forwarder.name)) {
        log::info("dropped the slot that was left on {}, which is now a standby", host.name);
      }
    }
  }

  // A standby may be away for any reason, and that is no trouble of the forwarder's.
  std::optional<postgres::Connection> reach(const postgres::Host& host) {
    try {
      return source::open_forwarder_session({.conninfo = host.conninfo,
                                             .cancelled = cancelled_by(stop_),
                                             .timeout = kStandbyTimeout});
    } catch (const postgres::Error& error) {
      log::debug("cannot look for a leftover slot on {}: {}", host.name, error.what());
      return std::nullopt;
    }
  }

  const Config& config_;
  State& state_;
  std::stop_token stop_;
  std::optional<postgres::Connection> connection_;
};

}  // namespace

std::jthread start_maintenance(const Config& config, State& state) {
  return std::jthread(
      [&config, &state](const std::stop_token& stop) { Maintenance(config, state, stop).run(); });
}

}  // namespace tupletrail::forward
