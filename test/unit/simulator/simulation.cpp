#include "simulation.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "checker.hpp"
#include "forward/attempt.hpp"

namespace tupletrail::simulator {
namespace {

constexpr int kRoughSteps = 400;
constexpr int kCalmSteps = 4000;

class Simulation {
 public:
  Simulation(std::uint64_t seed, Mutant mutant, bool trace)
      : world_(seed), mutant_(mutant), trace_(trace), transactional_(!world_.one_in(4)) {
    world_.weather = weather_ = world_.one_in(3) ? Weather::kPassing : Weather::kDestructive;
    limits_.batch_bytes = 1 + world_.below(16);
    limits_.whole_transaction_bytes = world_.below(4);
  }

  Outcome run() {
    try {
      while (!done_) {
        run_attempt_after_downtime();
      }
      check_result();
    } catch (const Violation& violation) {
      outcome_.violation = violation.what();
    }
    outcome_.events = world_.database.history.size();
    return outcome_;
  }

 private:
  void run_attempt_after_downtime() {
    for (int ticks = world_.below(60); ticks > 0; --ticks) {
      world_.tick();
    }
    count_step();
    try {
      run_attempt();
    } catch (const forward::StreamUnusable& error) {
      say(error.what());
      // A restart of the process forgets it.
      known_fault_ = world_.fault_one_in(3) ? std::nullopt : std::optional(error.reason());
    } catch (const std::runtime_error& error) {
      say(error.what());
      ++outcome_.failed_attempts;
    }
  }

  void run_attempt() {
    ModelSink sink(world_, mutant_, transactional_);
    ModelSource source(world_, mutant_);
    forward::Attempt attempt(source, sink,
                             {.limits = limits_,
                              .random = [this] { return world_.unique_number(); },
                              .known_fault = known_fault_,
                              .report = [this](const std::string& news) { say(news); }});
    attempt.start();
    known_fault_.reset();
    while (!settled() && !world_.fault_one_in(200)) {
      const forward::Wait wait = attempt.step(world_.now);
      const forward::Time woken = world_.now + std::chrono::milliseconds(world_.below(300));
      world_.now = std::max(world_.now, std::min(wait.until, woken));
      count_step();
    }
    while (!attempt.wind_down()) {
    }
    done_ = settled();
  }

  void count_step() {
    if (++steps_ == kRoughSteps) {
      world_.weather = Weather::kCalm;
      calm_since_ = world_.unique_time();
    }
    if (steps_ > kRoughSteps + kCalmSteps) {
      throw Violation("the forwarder does not catch up");
    }
  }

  // An idle forwarder leaves no event above its watermark, keeps no WAL, and says so.
  [[nodiscard]] bool settled() const {
    const Database& database = world_.database;
    return world_.weather == Weather::kCalm && database.running.empty() && world_.slot_in_use &&
           database.watermark == database.last_seq && database.slot &&
           database.slot->confirmed == database.end_of_wal && world_.kafka.position &&
           world_.kafka.position->complete_to > calm_since_;
  }

  void check_result() {
    check_nothing_missing(world_);
    check_order_of_each_row(world_);
    if (transactional_) {
      check_repeats_follow_a_refill(world_);
    }
    for (const Record& record : world_.kafka.log) {
      if (record.notice) {
        ++outcome_.refills[std::string(record.notice->reason)];
      }
    }
  }

  void say(const std::string& news) {
    if (trace_) {
      fmt::print("step {}: {}\n", steps_, news);
    }
    if (news.starts_with("refilling") && has_streamed_ && weather_ == Weather::kPassing) {
      throw Violation("a refill without a cause");
    }
    has_streamed_ = has_streamed_ || news.starts_with("streaming");
  }

  World world_;
  Mutant mutant_;
  bool trace_;
  bool transactional_;
  Weather weather_;
  forward::Limits limits_;
  Timestamp calm_since_;
  int steps_ = 0;
  bool has_streamed_ = false;
  bool done_ = false;
  std::optional<forward::Reason> known_fault_;
  Outcome outcome_;
};

}  // namespace

Outcome simulate(std::uint64_t seed, Mutant mutant, bool trace) {
  return Simulation(seed, mutant, trace).run();
}

}  // namespace tupletrail::simulator
