#include "collect/election.hpp"

#include <algorithm>
#include <utility>

#include "base/log.hpp"
#include "base/retry.hpp"
#include "base/sleep.hpp"
#include "clients/postgres/leadership.hpp"
#include "clients/postgres/session.hpp"
#include "collect/schema.hpp"

namespace tupletrail::collect {
namespace {

using std::chrono::seconds;

constexpr auto kWatchLeadEvery = std::chrono::milliseconds(100);
constexpr Retry::Policy kElectionRetries{.first_pause = seconds(1), .longest_pause = seconds(1)};
constexpr Retry::Policy kJobRetries{.first_pause = seconds(1), .longest_pause = seconds(10)};

postgres::Election terms() {
  return {.try_lock = "SELECT trail.try_to_lead()", .silence_limit = seconds(10)};
}

}  // namespace

Election::Election(std::string conninfo, store::Jobs jobs)
    : conninfo_(std::move(conninfo)),
      jobs_(std::move(jobs)),
      errors_(jobs_.size()),
      thread_([this](const std::stop_token& stop) { stand(stop); }) {}

std::vector<Metric> Election::metrics() const {
  const bool is_elected = elected_;
  std::vector<Metric> all{
      gauge("collector_leader", "1 while this instance does the periodic work.", is_elected)};
  for (std::size_t index = 0; index < jobs_.size(); ++index) {
    all.push_back(counter("duty_errors_total", "Failed rounds of periodic work.", errors_[index],
                          {{"duty", jobs_[index]->name()}}));
    if (is_elected) {
      std::ranges::move(jobs_[index]->metrics(), std::back_inserter(all));
    }
  }
  return all;
}

std::vector<Election::Failure> Election::failures() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Failure> all;
  for (const auto& job : jobs_) {
    if (const auto failure = failures_.find(job->name()); elected_ && failure != failures_.end()) {
      all.push_back({.job = job->name(), .follower = job->follower(), .error = failure->second});
    }
  }
  return all;
}

void Election::stand(const std::stop_token& stop) {
  const auto campaign = [&] {
    // Not on the next connection, because migrating may take longer than that one waits.
    open_migrated({.conninfo = conninfo_,
                   .application_name = "tupletrail migration",
                   .cancelled = cancelled_by(stop)});
    postgres::Connection connection =
        postgres::open_session({.conninfo = conninfo_,
                                .application_name = "tupletrail election",
                                .cancelled = cancelled_by(stop),
                                .timeout = seconds(5)});
    store_up_ = true;
    if (postgres::win(connection, terms(), cancelled_by(stop), [] {})) {
      lead(connection, stop);
    }
  };
  Retry(kElectionRetries, cancelled_by(stop)).run(campaign, [&](const std::exception& error) {
    store_up_ = false;
    if (elected_.exchange(false)) {
      log::warn("no longer doing the periodic work: {}", error.what());
    }
  });
}

void Election::lead(postgres::Connection& connection, const std::stop_token& stop) {
  const postgres::Leadership leadership(connection, terms());
  log::info("elected to do the periodic work");
  {
    const std::scoped_lock lock(mutex_);
    failures_.clear();
  }
  elected_ = true;
  std::vector<std::jthread> threads;
  for (std::size_t index = 0; index < jobs_.size(); ++index) {
    threads.emplace_back([this, index](const std::stop_token& term) { work(term, index); });
  }
  while (leadership.held() && sleep_for(stop, kWatchLeadEvery)) {
  }
  for (std::jthread& thread : threads) {
    thread.request_stop();
  }
  if (!stop.stop_requested()) {
    throw postgres::Error("the session that was elected has ended or fallen silent");
  }
}

void Election::work(const std::stop_token& stop, std::size_t index) {
  store::Job& job = *jobs_[index];
  Retry retry(kJobRetries, cancelled_by(stop));
  // Returns whether the job goes on with another connection.
  const auto rounds = [&] {
    postgres::Connection connection = open_migrated({.conninfo = conninfo_,
                                                     .application_name = "tupletrail " + job.name(),
                                                     .cancelled = cancelled_by(stop)});
    if (stop.stop_requested()) {
      return false;
    }
    connection.query("SELECT trail.take_duty($1)", {job.name()});
    job.start(connection);
    while (!job.wants_new_connection()) {
      const std::chrono::milliseconds pause = job.run(connection, stop);
      retry.note_success();
      {
        const std::scoped_lock lock(mutex_);
        failures_.erase(job.name());
      }
      if (!sleep_for(stop, pause)) {
        return false;
      }
    }
    return true;
  };
  const auto connections = [&] {
    while (rounds()) {
    }
  };
  retry.run(connections, [&](const std::exception& error) {
    ++errors_[index];
    log::warn("{}: {}", job.name(), error.what());
    const std::scoped_lock lock(mutex_);
    failures_[job.name()] = error.what();
  });
}

}  // namespace tupletrail::collect
