#include "collect/collect.hpp"

#include <algorithm>

#include "collect/duties.hpp"
#include "collect/member.hpp"
#include "forward/metrics.hpp"
#include "clients/monitor/service_monitor.hpp"
#include "base/exit.hpp"
#include "base/log.hpp"
#include "collect/election.hpp"
#include "store/session.hpp"

namespace tupletrail {
namespace collect {
namespace {

using Clock = std::chrono::steady_clock;
using Labels = std::map<std::string, std::string>;
using std::chrono::milliseconds;

constexpr auto kFirstRetry = milliseconds(250);
constexpr auto kLongestRetry = milliseconds(4000);
constexpr auto kCountsAsWorking = std::chrono::seconds(30);

class Collector {
 public:
  explicit Collector(const Config& config)
      : config_(config),
        watcher_(config, state_),
        election_(config.store.postgres, make_duties(config, state_)),
        monitor_(config.http.listen,
                 {.metrics =
                      [this] {
                        return metrics_page(metrics(), {{"group", config_.collector.group}});
                      },
                  .is_ready = [this] { return is_ready(); },
                  .activity = [this] { return is_ready() ? "collecting" : "connecting"; }}) {}

  int run() {
    for (milliseconds pause(0); signals::sleep_for(pause);) {
      const Clock::time_point start = Clock::now();
      try {
        Member(config_, watcher_, state_).run();
      } catch (const store::Unusable& error) {
        log::error("{}", error.what());
        return kExitFailed;
      } catch (const postgres::Error& error) {
        note_failure(state_.postgres_errors, fmt::format("store: {}", error.what()));
      } catch (const kafka::Error& error) {
        note_failure(state_.kafka_errors, error.what());
      }
      pause = Clock::now() - start > kCountsAsWorking
                  ? kFirstRetry
                  : std::clamp(pause * 2, kFirstRetry, kLongestRetry);
    }
    log::info("stopped");
    return kExitDone;
  }

 private:
  void note_failure(std::atomic<std::int64_t>& count, std::string_view message) {
    state_.consuming = false;
    state_.partitions = 0;
    if (!signals::stop_requested()) {
      ++count;
      log::warn("{}; starting over", message);
    }
  }

  bool is_ready() const {
    return state_.consuming && election_.store_up() && watcher_.view().kafka_up;
  }

  std::vector<Metric> metrics() const {
    std::vector<Metric> all = election_.metrics();
    const auto add = [&all](Metric::Kind kind, const std::string& name, const char* help,
                            std::int64_t value, const Labels& labels = {}) {
      all.push_back({kind, "collector_" + name, help, static_cast<double>(value), labels});
    };
    using enum Metric::Kind;
    constexpr const char* kErrors = "Failures after which the collector started over.";
    add(kGauge, "ready", "1 while Kafka and the store both answer.", is_ready() ? 1 : 0);
    add(kGauge, "partitions", "Kafka partitions that this instance reads.", state_.partitions);
    add(kCounter, "events_total", "Events that this instance has stored.", state_.events);
    add(kCounter, "repeats_total", "Events that were already stored.", state_.repeats);
    add(kCounter, "dead_letters_total", "Records put in trail.dead_letters.", state_.dead_letters);
    add(kCounter, "expired_records_total", "Offsets that Kafka deleted unread.",
        state_.expired_records);
    add(kCounter, "errors_total", kErrors, state_.postgres_errors, {{"server", "postgres"}});
    add(kCounter, "errors_total", kErrors, state_.kafka_errors, {{"server", "kafka"}});
    for (const auto& [partition, records] : watcher_.view().lag) {
      add(kGauge, "lag_records", "Offsets between the group's position and the partition's end.",
          records, {{"topic", partition.first}, {"partition", std::to_string(partition.second)}});
    }
    const Clock::time_point settled_at = std::max(state_.progress.settled_at.load(), started_at_);
    add(kGauge, "lag_seconds", "The group has stored all that Kafka held this long ago.",
        std::chrono::floor<std::chrono::seconds>(Clock::now() - settled_at).count());
    return all;
  }

  const Config& config_;
  const Clock::time_point started_at_ = Clock::now();
  State state_;
  Watcher watcher_;
  store::Election election_;
  ServiceMonitor monitor_;
};

}  // namespace
}  // namespace collect

int run_collect(const Config& config) {
  return collect::Collector(config).run();
}

}  // namespace tupletrail
