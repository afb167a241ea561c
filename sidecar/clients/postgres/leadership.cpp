#include "clients/postgres/leadership.hpp"

#include <ctime>
#include <stdexcept>

#include "source/preflight.hpp"
#include "source/session.hpp"
#include "base/log.hpp"
#include "base/sleep.hpp"

namespace tupletrail::forward {
namespace {

constexpr auto kRenewEvery = std::chrono::seconds(1);
constexpr auto kLease = kSilenceLimit - std::chrono::milliseconds(500);

// Unlike the steady clock, this one runs on while the machine is suspended.
std::chrono::nanoseconds since_boot() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

bool Leadership::try_to_lead(postgres::Connection& connection, const std::string& forwarder) {
  return connection
      .query(fmt::format("SET idle_session_timeout = '{}s'; SELECT audit_internal.try_to_lead({})",
                         kSilenceLimit.count(), connection.literal(forwarder)))
      .boolean(0, 0);
}

Leadership::Leadership(postgres::Connection& connection) : connection_(connection) {
  renew();
  keeper_ = std::jthread([this](const std::stop_token& stop) { keep(stop); });
}

bool Leadership::held() const {
  if (since_boot() >= proven_until_.load()) {
    lost_ = true;
  }
  return !lost_;
}

// The setting can change at any reload, so it is as good a question as any.
void Leadership::renew() {
  const std::chrono::nanoseconds sent = since_boot();
  if (const auto finding = check_standby_names(connection_)) {
    throw std::runtime_error(finding->problem);
  }
  proven_until_ = sent + kLease;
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

}  // namespace tupletrail::forward
