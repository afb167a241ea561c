#include "clients/postgres/leadership.hpp"

#include <fmt/core.h>

#include <ctime>
#include <stdexcept>

#include "base/log.hpp"
#include "base/sleep.hpp"

namespace tupletrail::postgres {
namespace {

constexpr auto kRenewEvery = std::chrono::seconds(1);
constexpr auto kTryEvery = std::chrono::milliseconds(500);
constexpr auto kSafetyMargin = std::chrono::milliseconds(500);

// Unlike the steady clock, this one runs on while the machine is suspended.
std::chrono::nanoseconds since_boot() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

bool win(Connection& connection, const Election& election, const Cancelled& cancelled,
         const std::function<void()>& standing_by) {
  connection.query(fmt::format("SET idle_session_timeout = '{}s'", election.silence_limit.count()));
  while (!connection.query(election.try_lock).boolean(0, 0)) {
    election.check_rival(connection);
    standing_by();
    if (!sleep_for(cancelled, kTryEvery)) {
      return false;
    }
  }
  return true;
}

Leadership::Leadership(Connection& connection, Election election)
    : connection_(connection), election_(std::move(election)) {
  renew();
  keeper_ = std::jthread([this](const std::stop_token& stop) { keep(stop); });
}

bool Leadership::held() const {
  if (since_boot() >= proven_until_.load()) {
    lost_ = true;
  }
  return !lost_;
}

void Leadership::renew() {
  const std::chrono::nanoseconds sent = since_boot();
  election_.ask(connection_);
  proven_until_ = sent + election_.silence_limit - kSafetyMargin;
}

void Leadership::keep(const std::stop_token& stop) {
  try {
    while (sleep_for(stop, kRenewEvery) && held()) {
      renew();
    }
  } catch (const std::exception& error) {
    log::warn("cannot keep the lead: {}", error.what());
    lost_ = true;
  }
}

}  // namespace tupletrail::postgres
