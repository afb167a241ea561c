#include "collect/archive/duties.hpp"

#include <atomic>

#include "collect/archive/events.hpp"
#include "collect/archive/logs.hpp"
#include "base/log.hpp"

namespace tupletrail::archive {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kRetentionPause(5000);

// $1 and $2 are archive.after and store.retention in milliseconds, or empty.
constexpr const char* kDuePeriods = R"sql(
SELECT name, from_at, to_at, archived, dropped_at IS NOT NULL, expired
FROM (SELECT p.*, coalesce(a.revision, 0) AS archived,
             to_at + nullif($1, '')::bigint * interval '1 ms' <= now() AS closed,
             to_at + nullif($2, '')::bigint * interval '1 ms' <= now()
                 AND NOT trail.is_held(from_at, to_at) AS expired
      FROM trail.partitions AS p LEFT JOIN trail.archive_periods AS a USING (name)
      WHERE present) AS p
WHERE expired OR closed AND (SELECT max(revision) FROM trail.events
                             WHERE at >= p.from_at AND at < p.to_at) > archived
ORDER BY from_at)sql";

bool awaits_mirror(postgres::Connection& store, const Period& period) {
  return store.query("SELECT trail.awaits_mirror($1, $2)", {period.from, period.to}).boolean(0, 0);
}

class Keeper : public store::Duty {
 public:
  explicit Keeper(const Config& config)
      : config_(config.archive), notify_(config.notify), retention_(config.store.retention) {}

  [[nodiscard]] std::string name() const override { return "archive"; }

  milliseconds run(postgres::Connection& store, const std::stop_token& stop) override {
    store.query("SET jit = off");
    const std::int64_t horizon = store.query("SELECT trail.horizon()").integer(0, 0);
    const std::vector<Period> periods = due_periods(store);
    due_ = static_cast<double>(periods.size());
    const Cancelled cancelled = [&] { return stop.stop_requested(); };
    std::optional<Archive> archive;
    if (config_ && !periods.empty()) {
      adopt_files(store, archive.emplace(*config_, cancelled));
    }
    for (Period period : periods) {
      // Expiring reads all of a period's files, and a stalled mirror would have that done each
      // round.
      const bool must_wait = period.is_expired && awaits_mirror(store, period);
      period.is_expired = period.is_expired && !must_wait;
      if (archive) {
        report(archive_period(store, *archive, period, horizon, config_->file_size), cancelled);
      }
      if (period.is_expired ? expire(store, period, horizon) : !must_wait) {
        due_ -= 1;
      }
    }
    measure(store);
    return config_ ? config_->every : kRetentionPause;
  }

  [[nodiscard]] std::vector<Metric> metrics() const override {
    using enum Metric::Kind;
    return {
        {kGauge, "archive_due_periods", "Periods that wait to be archived or dropped.", due_},
        {kGauge, "archive_files", "Files in the archive.", files_},
        {kGauge, "archive_bytes", "Size of those files.", bytes_},
        {kCounter, "archive_damaged_files_total", "Damaged files met while archiving.", damaged_},
        {kCounter, "expired_periods_total", "Partitions dropped by retention.", expired_}};
  }

 private:
  std::vector<Period> due_periods(postgres::Connection& store) const {
    const auto rows =
        store.query(kDuePeriods, {config_ ? std::to_string(config_->after.count()) : "",
                                  retention_ ? std::to_string(retention_->count()) : ""});
    std::vector<Period> periods;
    for (int row = 0; row < rows.rows(); ++row) {
      periods.push_back({rows.text(row, 0), rows.text(row, 1), rows.text(row, 2),
                         rows.integer(row, 3), rows.boolean(row, 4), rows.boolean(row, 5)});
    }
    return periods;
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

  bool expire(postgres::Connection& store, const Period& period, std::int64_t horizon) {
    const bool dropped =
        store.query("SELECT trail.expire($1, $2)", {period.name, std::to_string(horizon)})
            .boolean(0, 0);
    if (dropped) {
      expired_ += 1;
      log::info("dropped {}, which is past store.retention", period.name);
    }
    return dropped;
  }

  void measure(postgres::Connection& store) {
    const auto totals = store.query("SELECT count(*), sum(bytes) FROM trail.archive_files");
    files_ = static_cast<double>(totals.integer(0, 0));
    bytes_ = static_cast<double>(totals.integer(0, 1));
  }

  std::optional<ArchiveConfig> config_;
  std::optional<NotifyConfig> notify_;
  std::optional<milliseconds> retention_;
  std::set<std::string> reported_;
  std::atomic<double> due_ = 0;
  std::atomic<double> files_ = 0;
  std::atomic<double> bytes_ = 0;
  std::atomic<double> damaged_ = 0;
  std::atomic<double> expired_ = 0;
};

class LogKeeper : public store::Duty {
 public:
  LogKeeper(ArchiveConfig config, std::string folder_name)
      : config_(std::move(config)), folder_name_(std::move(folder_name)) {}

  [[nodiscard]] std::string name() const override { return "logs." + folder_name_; }

  milliseconds run(postgres::Connection& store, const std::stop_token& stop) override {
    Archive archive(config_, [&] { return stop.stop_requested(); });
    archive_logs(store, archive, folder_name_, config_.logs.at(folder_name_));
    return config_.every;
  }

 private:
  ArchiveConfig config_;
  std::string folder_name_;
};

}  // namespace

std::vector<std::unique_ptr<store::Duty>> make_duties(const Config& config) {
  std::vector<std::unique_ptr<store::Duty>> duties;
  if (config.archive || config.store.retention) {
    duties.push_back(std::make_unique<Keeper>(config));
  }
  if (config.archive) {
    // Missing credentials are refused now, not when the first period closes.
    const Archive trial(*config.archive, signals::stop_requested);
    for (const auto& folder : config.archive->logs) {
      duties.push_back(std::make_unique<LogKeeper>(*config.archive, folder.first));
    }
  }
  return duties;
}

}  // namespace tupletrail::archive
