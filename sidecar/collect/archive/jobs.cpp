#include "collect/archive/jobs.hpp"

#include <algorithm>
#include <atomic>

#include "base/log.hpp"
#include "collect/archive/erasures.hpp"
#include "collect/archive/events.hpp"
#include "collect/archive/logs.hpp"
#include "collect/archive/rewrite.hpp"
#include "collect/archive/root.hpp"
#include "collect/archive/seals.hpp"
#include "store/feed.hpp"
#include "store/retention.hpp"

namespace tupletrail::archive {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kLookForErasuresEvery(1000);

// $1 is archive.after in milliseconds.
constexpr const char* kEndedPeriods = R"sql(
SELECT name, from_at, to_at, coalesce(trail.cursor_of('archive', name), 0), dropped_at IS NOT NULL, is_expired
FROM trail.partitions AS p, trail.is_expired(p, nullif($2, '')::interval) AS is_expired
WHERE is_expired OR present AND to_at + $1::bigint * interval '1 ms' <= now()
ORDER BY from_at)sql";

// Each of these is for one period, since it locks what it looks at. Reading back takes all of a
// period's files, so it waits until no other follower needs the period.
constexpr const char* kNeedsReadBack =
    "SELECT trail.period_needed_by(p) = '{archive}' FROM trail.partitions AS p WHERE name = $1";
constexpr const char* kLastRevision =
    "SELECT trail.last_revision_in(p) FROM trail.partitions AS p WHERE name = $1";

class EventArchiver : public store::Job {
 public:
  EventArchiver(ArchiveConfig config, const StoreConfig& store,
                std::optional<webhook::Config> notify)
      : config_(std::move(config)),
        notify_(std::move(notify)),
        retention_(store::retention_interval(store)),
        span_(store.partition_by) {}

  [[nodiscard]] std::string name() const override { return "archive"; }
  [[nodiscard]] std::optional<std::string> follower() const override { return "archive"; }

  // Retention's job may be yet to record that there is an archive.
  void start(postgres::Connection& store) override {
    store.query("UPDATE trail.followers SET is_configured = true WHERE name = 'archive'");
    // Files may be adopted that earlier erasures have not seen.
    store.query(
        "UPDATE trail.erasures AS e SET round = round + 1 WHERE (trail.copy_of(e, "
        "'archive')).state "
        "= 'none'");
    next_round_ = {};
  }

  milliseconds run(postgres::Connection& store, const std::stop_token& stop) override {
    const bool has_erasures = has_erasures_due(store);
    if (has_erasures || Clock::now() >= next_round_) {
      do_round(store, stop, has_erasures);
      next_round_ = Clock::now() + config_.every;
    }
    return std::min(config_.every, kLookForErasuresEvery);
  }

  [[nodiscard]] std::vector<Metric> metrics() const override {
    return {gauge("archive_due_periods", "Periods that wait to be archived or dropped.", due_),
            gauge("archive_files", "Files in the archive.", files_),
            gauge("archive_bytes", "Size of those files.", bytes_),
            counter("archive_damaged_files_total", "Damaged files met while archiving.", damaged_)};
  }

 private:
  using Clock = std::chrono::steady_clock;

  void do_round(postgres::Connection& store, const std::stop_token& stop, bool has_erasures) {
    const std::int64_t committed = store::committed_revision(store);
    const std::vector<Period> periods = due_periods(store);
    due_ = static_cast<double>(periods.size());
    const Cancelled cancelled = cancelled_by(stop);
    Archive archive(config_, cancelled);
    claim_root(store, archive);
    // Seals and erasures go first, so that the archive never has an event without them.
    const bool has_new_events = std::ranges::any_of(periods, &Period::has_new_events);
    if (has_new_events || has_erasures || lacks_erasures(store) ||
        has_seals_due(store, ended_before(store))) {
      archive_seals(store, archive, committed, config_.file_size);
      archive_erasures(store, archive);
    }
    if (!periods.empty()) {
      adopt_files(store, archive);
      for (const Period& period : periods) {
        report(archive_period(store, archive, period, committed, config_.file_size), cancelled);
        due_ -= period.is_expired && !period.needs_read_back ? 0 : 1;
      }
    }
    if (has_erasures) {
      apply_erasures(store, archive);
    }
    measure(store);
  }

  std::vector<Period> due_periods(postgres::Connection& store) const {
    const auto rows =
        store.query(kEndedPeriods, {std::to_string(config_.after.count()), retention_});
    std::vector<Period> periods;
    for (int row = 0; row < rows.rows(); ++row) {
      Period period{.name = rows.text(row, 0),
                    .from = rows.text(row, 1),
                    .to = rows.text(row, 2),
                    .archived = rows.integer(row, 3),
                    .was_dropped = rows.boolean(row, 4),
                    .is_expired = rows.boolean(row, 5)};
      period.needs_read_back =
          period.is_expired && store.query(kNeedsReadBack, {period.name}).boolean(0, 0);
      period.has_new_events =
          store.query(kLastRevision, {period.name}).integer(0, 0) > period.archived;
      if (period.is_expired || period.has_new_events) {
        periods.push_back(std::move(period));
      }
    }
    return periods;
  }

  // The end of the latest period that is due, also if that has had no events.
  std::string ended_before(postgres::Connection& store) const {
    return store
        .query(
            "SELECT greatest(date_trunc($2, due), (SELECT max(to_at) FROM trail.partitions "
            "WHERE to_at <= due)) FROM (VALUES (now() - $1::bigint * interval '1 ms')) AS t (due)",
            {std::to_string(config_.after.count()), span_})
        .text(0, 0);
  }

  void report(const std::vector<Problem>& problems, const Cancelled& cancelled) {
    std::vector<Problem> news;
    for (const Problem& problem : problems) {
      if (reported_.insert(problem.file).second) {
        log::error("{}: {}; what the store has of it was archived again", problem.file,
                   problem.text);
        damaged_ += 1;
        news.push_back(problem);
      }
    }
    announce(notify_, news, cancelled);
  }

  void measure(postgres::Connection& store) {
    const auto totals =
        store.query("SELECT count(*), coalesce(sum(bytes), 0) FROM trail.archive_files");
    files_ = static_cast<double>(totals.integer(0, 0));
    bytes_ = static_cast<double>(totals.integer(0, 1));
  }

  ArchiveConfig config_;
  std::optional<webhook::Config> notify_;
  std::string retention_;
  std::string span_;
  std::set<std::string> reported_;
  Clock::time_point next_round_;
  std::atomic<double> due_ = 0;
  std::atomic<double> files_ = 0;
  std::atomic<double> bytes_ = 0;
  std::atomic<double> damaged_ = 0;
};

class LogArchiver : public store::Job {
 public:
  LogArchiver(ArchiveConfig config, std::string folder_name)
      : config_(std::move(config)), folder_name_(std::move(folder_name)) {}

  [[nodiscard]] std::string name() const override { return "logs." + folder_name_; }

  milliseconds run(postgres::Connection& store, const std::stop_token& stop) override {
    Archive archive(config_, cancelled_by(stop));
    claim_root(store, archive);
    archive_logs(store, archive, folder_name_, config_.logs.at(folder_name_));
    return config_.every;
  }

 private:
  ArchiveConfig config_;
  std::string folder_name_;
};

}  // namespace

void add_jobs(const ArchiveConfig& config, const StoreConfig& store,
              const std::optional<webhook::Config>& notify, store::Jobs& jobs) {
  // Missing credentials are refused now, not when the first period closes.
  const Archive trial(config, signals::stop_requested);
  jobs.push_back(std::make_unique<EventArchiver>(config, store, notify));
  for (const auto& folder : config.logs) {
    jobs.push_back(std::make_unique<LogArchiver>(config, folder.first));
  }
}

}  // namespace tupletrail::archive
