#include "store/retention.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "base/log.hpp"
#include "clients/postgres/sql.hpp"
#include "store/erasure/held_events.hpp"

namespace tupletrail::store {
namespace {

constexpr std::chrono::milliseconds kLookEvery = std::chrono::seconds(1);
// Each try behind a long reader holds up the writers for a moment.
constexpr std::chrono::milliseconds kPauseAfterRefusal = std::chrono::seconds(5);

constexpr const char* kExpired =
    "SELECT name FROM trail.partitions AS p WHERE trail.is_expired(p, $1) ORDER BY from_at";
// Asking for all periods at once would lock them all.
constexpr const char* kIsFree =
    "SELECT trail.period_needed_by(p) = '{}' FROM trail.partitions AS p WHERE name = $1";

class Retention : public Job {
 public:
  Retention(const StoreConfig& config, std::vector<std::string> followers)
      : retention_(retention_interval(config)), followers_(std::move(followers)) {}

  [[nodiscard]] std::string name() const override { return "retention"; }

  void start(postgres::Connection& store) override {
    postgres::Sql sql;
    const std::string configured = sql.array(followers_);
    sql.run(store, "UPDATE trail.followers SET is_configured = name = ANY (" + configured + ")");
  }

  std::chrono::milliseconds run(postgres::Connection& store,
                                const std::stop_token& /*stop*/) override {
    if (retention_.empty()) {
      return std::chrono::minutes(1);
    }
    const postgres::Result expired = store.query(kExpired, {retention_});
    int waiting = expired.rows();
    bool was_refused = false;
    for (int row = 0; row < expired.rows(); ++row) {
      const std::string period = expired.text(row, 0);
      if (!store.query(kIsFree, {period}).boolean(0, 0)) {
        continue;
      }
      if (drop_but_held(store, period)) {
        --waiting;
        ++dropped_;
        log::info("dropped {}, which is past store.retention", period);
      } else {
        was_refused = true;
      }
    }
    waiting_ = waiting;
    return was_refused ? kPauseAfterRefusal : kLookEvery;
  }

  [[nodiscard]] std::vector<Metric> metrics() const override {
    const bool has_archive = std::ranges::count(followers_, "archive") > 0;
    std::vector<Metric> all;
    if (has_archive || !retention_.empty()) {
      all.push_back(counter("expired_periods_total", "Partitions dropped by retention.", dropped_));
    }
    // The archive's own figure includes these.
    if (!has_archive && !retention_.empty()) {
      all.push_back(gauge("archive_due_periods", "Periods that wait to be dropped.", waiting_));
    }
    return all;
  }

 private:
  std::string retention_;
  std::vector<std::string> followers_;
  std::atomic<int> waiting_ = 0;
  std::atomic<std::int64_t> dropped_ = 0;
};

}  // namespace

std::unique_ptr<Job> make_retention(const StoreConfig& config, std::vector<std::string> followers) {
  return std::make_unique<Retention>(config, std::move(followers));
}

std::string retention_interval(const StoreConfig& config) {
  return config.retention ? interval_of(*config.retention) : "";
}

std::string interval_of(std::chrono::milliseconds retention) {
  return fmt::format("{} min", std::chrono::ceil<std::chrono::minutes>(retention).count());
}

void hold_periods(postgres::Connection& store, Timestamp from, Timestamp to,
                  std::chrono::milliseconds duration) {
  store.query("DELETE FROM trail.retention_holds WHERE until < now()");
  store.query("INSERT INTO trail.retention_holds VALUES ($1, $2, now() + $3 * interval '1 ms')",
              {std::string(time_text(from).view()), std::string(time_text(to).view()),
               std::to_string(duration.count())});
}

}  // namespace tupletrail::store
