#include "collect/election.hpp"

#include <algorithm>
#include <utility>

#include "base/log.hpp"
#include "base/sleep.hpp"
#include "store/session.hpp"

namespace tupletrail::store {
namespace {

using std::chrono::seconds;

constexpr auto kAskEvery = seconds(1);
constexpr auto kLongestPause = seconds(10);

// Advisory locks of two numbers: (hashtext('tupletrail'), 1) for the leader, and one for each duty.
constexpr const char* kTakeOffice = "SELECT pg_try_advisory_lock(hashtext('tupletrail'), 1)";
constexpr const char* kEndPredecessor = R"(
    SELECT pg_terminate_backend(pid) FROM pg_locks
    WHERE locktype = 'advisory' AND granted AND objsubid = 2
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
        AND (classid, objid) = (hashtext('tupletrail duty')::oid, hashtext($1)::oid))";
constexpr const char* kTakeDuty =
    "SELECT pg_advisory_lock(hashtext('tupletrail duty'), hashtext($1))";

}  // namespace

Election::Election(std::string conninfo, std::vector<std::unique_ptr<Duty>> duties)
    : conninfo_(std::move(conninfo)),
      duties_(std::move(duties)),
      errors_(duties_.size()),
      thread_([this](const std::stop_token& stop) { stand(stop); }) {}

std::vector<Metric> Election::metrics() const {
  const bool is_elected = elected_;
  std::vector<Metric> all{{Metric::Kind::kGauge, "collector_leader",
                           "1 while this instance does the periodic work.",
                           is_elected ? 1.0 : 0.0}};
  for (std::size_t index = 0; index < duties_.size(); ++index) {
    all.push_back({Metric::Kind::kCounter,
                   "duty_errors_total",
                   "Failed rounds of periodic work.",
                   static_cast<double>(errors_[index]),
                   {{"duty", duties_[index]->name()}}});
    if (is_elected) {
      std::ranges::move(duties_[index]->metrics(), std::back_inserter(all));
    }
  }
  return all;
}

void Election::stand(const std::stop_token& stop) {
  do {
    try {
      postgres::Connection connection({.conninfo = conninfo_,
                                       .application_name = "tupletrail election",
                                       .cancelled = [&stop] { return stop.stop_requested(); },
                                       .timeout = seconds(5)});
      // The server deposes a leader that is frozen or cut off.
      connection.query("SET search_path = pg_catalog; SET idle_session_timeout = '10s'");
      store_up_ = true;
      do {
        if (connection.query(kTakeOffice).boolean(0, 0)) {
          lead(connection, stop);
        }
      } while (sleep_for(stop, kAskEvery));
    } catch (const postgres::Error& error) {
      store_up_ = false;
      if (elected_.exchange(false) && !stop.stop_requested()) {
        log::warn("no longer doing the periodic work: {}", error.what());
      }
    }
  } while (sleep_for(stop, kAskEvery));
}

void Election::lead(postgres::Connection& connection, const std::stop_token& stop) {
  log::info("elected to do the periodic work");
  elected_ = true;
  std::stop_source term;
  std::vector<std::jthread> threads;
  const std::unique_ptr<std::stop_source, void (*)(std::stop_source*)> end_term(
      &term, [](std::stop_source* source) { source->request_stop(); });
  for (std::size_t index = 0; index < duties_.size(); ++index) {
    threads.emplace_back([this, index, token = term.get_token()] { serve(token, index); });
  }
  while (sleep_for(stop, kAskEvery)) {
    connection.query("SELECT");
  }
}

void Election::serve(const std::stop_token& stop, std::size_t index) {
  Duty& duty = *duties_[index];
  seconds pause(0);
  while (sleep_for(stop, pause)) {
    try {
      postgres::Connection connection = open_session(conninfo_, "tupletrail " + duty.name(),
                                                     [&stop] { return stop.stop_requested(); });
      if (stop.stop_requested()) {
        return;
      }
      connection.query(kEndPredecessor, {duty.name()});
      connection.query(kTakeDuty, {duty.name()});
      while (sleep_for(stop, duty.run(connection, stop))) {
        pause = seconds(0);
      }
    } catch (const std::exception& error) {
      if (!stop.stop_requested()) {
        ++errors_[index];
        log::warn("{}: {}", duty.name(), error.what());
      }
      pause = std::clamp(pause * 2, kAskEvery, kLongestPause);
    }
  }
}

}  // namespace tupletrail::store
