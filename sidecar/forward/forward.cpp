#include "forward/forward.hpp"

#include <poll.h>

#include <algorithm>
#include <array>
#include <random>
#include <utility>

#include "forward/attempt.hpp"
#include "forward/kafka_sink.hpp"
#include "clients/postgres/leadership.hpp"
#include "forward/maintenance.hpp"
#include "source/replication.hpp"
#include "source/preflight.hpp"
#include "forward/reload.hpp"
#include "forward/monitor.hpp"
#include "base/exit.hpp"
#include "base/log.hpp"
#include "base/signals.hpp"

namespace tupletrail::forward {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr auto kStandbyTriesEvery = milliseconds(500);
constexpr auto kFirstRetry = milliseconds(250);
constexpr auto kLongestRetry = milliseconds(2000);
// After a failure, an attempt must last this long to count as working.
constexpr auto kProbation = seconds(2);
// Another instance may reach what this one cannot.
constexpr auto kStepDownAfter = seconds(60);
constexpr auto kLongestWindDown = seconds(2);

// Below 2^53, so that any JSON reader keeps it exact.
std::int64_t random_number() {
  std::random_device device;
  return std::uniform_int_distribution<std::int64_t>(1, (std::int64_t{1} << 53) - 1)(device);
}

void wait_for(std::array<int, 3> descriptors, Time until) {
  const auto left = std::chrono::ceil<milliseconds>(until - Clock::now());
  if (left.count() > 0) {
    std::array<pollfd, 3> waits{};
    std::ranges::transform(descriptors, waits.begin(), [](int descriptor) {
      return pollfd{descriptor, POLLIN, 0};
    });
    poll(waits.data(), waits.size(), static_cast<int>(left.count()));
  }
}

class Forwarder {
 public:
  Forwarder(const Config& config, const std::string& config_file)
      : config_(config),
        state_{.rules = rules::RuleBook(config.rules)},
        monitor_(config, state_, [this, config_file] { reload_rules(config_file, state_); }) {}

  int run();

 private:
  bool passes_preflight(postgres::Connection& connection);
  bool stand_by(postgres::Connection& connection);
  void lead(postgres::Connection& connection);
  void run_attempt(const postgres::Connection& lock, const Leadership& leadership);
  void note_working();
  void back_off(const std::exception& error);

  const Config& config_;
  ForwarderState state_;
  Monitor monitor_;
  bool passed_preflight_ = false;
  std::optional<Reason> known_fault_;
  std::size_t producer_batch_bytes_ = kafka::kDefaultBatchBytes;
  std::optional<Time> failing_since_;
  milliseconds retry_delay_ = kFirstRetry;
  milliseconds pause_before_next_term_{0};
};

int Forwarder::run() {
  while (signals::sleep_for(std::exchange(pause_before_next_term_, {}))) {
    try {
      postgres::Options options = session_options(config_, signals::stop_requested);
      options.timeout = kSilenceLimit;
      postgres::Connection connection = open_session(options);
      if (!passes_preflight(connection)) {
        return kExitFailed;
      }
      // Before Kafka is tried, so that retention waits for a forwarder that cannot reach it yet.
      register_forwarder(connection, config_.forwarder.name);
      if (stand_by(connection)) {
        lead(connection);
      }
    } catch (const std::exception& error) {
      back_off(error);
    }
  }
  log::info("stopped");
  return kExitDone;
}

// A set-up that has never worked ends the program. One that has worked may be mended while we wait.
bool Forwarder::passes_preflight(postgres::Connection& connection) {
  const std::vector<Finding> findings = preflight(connection, config_.forwarder.name);
  for (const Finding& finding : findings) {
    if (passed_preflight_) {
      throw postgres::Error(fmt::format("{} ({})", finding.problem, finding.fix));
    }
    log::error("{}. {}", finding.problem, finding.fix);
  }
  passed_preflight_ = findings.empty();
  return passed_preflight_;
}

// Returns true once this instance leads, and false on a stop.
bool Forwarder::stand_by(postgres::Connection& connection) {
  for (bool first = true; !Leadership::try_to_lead(connection, config_.forwarder.name);
       first = false) {
    if (first) {
      log::info("standing by: another instance of forwarder {} leads", config_.forwarder.name);
      note_working();
    }
    if (!signals::sleep_for(kStandbyTriesEvery)) {
      return false;
    }
  }
  return true;
}

void Forwarder::lead(postgres::Connection& connection) {
  const Leadership leadership(connection);
  const std::jthread maintenance = start_maintenance(config_, state_);
  log::info("leading as forwarder {}", config_.forwarder.name);
  state_.leader = true;
  const Time since = Clock::now();
  while (leadership.held() && !signals::stop_requested()) {
    try {
      run_attempt(connection, leadership);
    } catch (const StreamUnusable& error) {
      known_fault_ = error.reason();
      back_off(error);
    } catch (const std::exception& error) {
      back_off(error);
    }
    if (failing_since_ && Clock::now() - std::max(*failing_since_, since) > kStepDownAfter) {
      pause_before_next_term_ = kLongestRetry;
      break;
    }
  }
  state_.leader = state_.ready = false;
  if (!signals::stop_requested()) {
    log::warn("no longer leading");
  }
}

void Forwarder::run_attempt(const postgres::Connection& lock, const Leadership& leadership) {
  const Cancelled cancelled = [&] { return signals::stop_requested() || !leadership.held(); };
  postgres::Options options = session_options(config_, cancelled);
  options.same_server_as = &lock;
  // The source goes first at the end: PostgreSQL's shutdown waits for it, and Kafka may be slow.
  KafkaSink sink(config_, state_, options, producer_batch_bytes_);
  PostgresSource source(options, config_.forwarder.name);
  Attempt attempt(source, sink,
                  {.limits = {},
                   .random = random_number,
                   .known_fault = known_fault_,
                   .report = [](const std::string& news) { log::info("{}", news); }});
  attempt.start();
  known_fault_.reset();

  const Time proven_at = Clock::now() + (failing_since_ ? kProbation : seconds(0));
  for (Time now = Clock::now(); !cancelled(); now = Clock::now()) {
    state_.refilling = attempt.refilling();
    const Wait wait = attempt.step(now);
    if (now >= proven_at) {
      note_working();
    }
    wait_for({signals::stop_fd(), sink.descriptor(), wait.for_stream ? source.socket() : -1},
             wait.until);
  }
  const Time deadline = Clock::now() + kLongestWindDown;
  while (leadership.held() && !attempt.wind_down() && Clock::now() < deadline) {
    wait_for({-1, sink.descriptor(), -1}, deadline);
  }
}

void Forwarder::note_working() {
  state_.ready = true;
  failing_since_.reset();
  retry_delay_ = kFirstRetry;
}

void Forwarder::back_off(const std::exception& error) {
  state_.ready = state_.refilling = false;
  if (signals::stop_requested()) {
    return;
  }
  ++(dynamic_cast<const kafka::Error*>(&error) != nullptr ? state_.kafka_errors
                                                          : state_.postgres_errors);
  log::error("{}; retrying", error.what());
  failing_since_ = failing_since_.value_or(Clock::now());
  signals::sleep_for(std::exchange(retry_delay_, std::min(retry_delay_ * 2, kLongestRetry)));
}

}  // namespace
}  // namespace tupletrail::forward

int tupletrail::run_forward(const Config& config, const std::string& config_file) {
  return forward::Forwarder(config, config_file).run();
}
