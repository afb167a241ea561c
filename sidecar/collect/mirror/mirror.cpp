#include "collect/mirror/mirror.hpp"

#include <mutex>
#include <set>

#include "base/json.hpp"
#include "base/log.hpp"
#include "clients/postgres/transaction.hpp"
#include "collect/mirror/holdback.hpp"

namespace tupletrail::mirror {
namespace {

using Clock = store::CaughtUp::Clock;
using std::chrono::milliseconds;

constexpr auto kRest = milliseconds(250);
constexpr auto kCountEvery = std::chrono::seconds(2);
constexpr const char* kEventsAtOnce = "20000";
// The server keeps about 400 kB of plans for each mirror that a session has worked on.
constexpr std::size_t kMirrorsPerSession = 250;
constexpr auto kLongestRenewal = std::chrono::seconds(1);

std::string settings_json(const MirrorConfig& mirror) {
  using json::null_if_empty;
  std::vector<json::Object> tables;
  for (const MirrorChoice& choice : mirror.tables) {
    tables.push_back({{"source", choice.source},
                      {"topic", choice.topic},
                      {"table", choice.table},
                      {"target", null_if_empty(choice.target)},
                      {"audit_table", null_if_empty(choice.audit_table)}});
  }
  return json::Object{{"target", mirror.target},
                      {"audit_suffix", mirror.audit_suffix},
                      {"column_prefix", mirror.column_prefix},
                      {"tables", tables}}
      .text();
}

class Mirror : public store::Job {
 public:
  Mirror(const MirrorConfig& config, std::string group, const store::CaughtUp& caught_up)
      : settings_(settings_json(config)), group_(std::move(group)), caught_up_(caught_up) {}

  [[nodiscard]] std::string name() const override { return "mirror"; }
  [[nodiscard]] std::optional<std::string> follower() const override { return "mirror"; }

  void start(postgres::Connection& connection) override {
    connection.query("SELECT set_config('tupletrail.consumer_group', $1, false)", {group_});
    const bool is_renewal = wants_new_connection() && Clock::now() < round_ended_ + kLongestRenewal;
    in_session_.clear();
    if (!is_renewal) {
      holdback_ = {};
      connection.query("SELECT trail.mirror_plan($1)", {settings_});
    }
  }

  [[nodiscard]] bool wants_new_connection() const override {
    return in_session_.size() >= kMirrorsPerSession;
  }

  milliseconds run(postgres::Connection& connection, const std::stop_token& stop) override {
    const bool has_more_to_queue = queue_events(connection);
    const bool had_work = take_turns(connection, stop);
    if (Clock::now() >= next_count_) {
      count(connection);
    }
    round_ended_ = Clock::now();
    return has_more_to_queue || had_work ? milliseconds(0) : kRest;
  }

  [[nodiscard]] std::vector<Metric> metrics() const override {
    const std::scoped_lock lock(mutex_);
    return metrics_;
  }

 private:
  // One step for each mirror that has work, going on after the one that had the last turn.
  bool take_turns(postgres::Connection& connection, const std::stop_token& stop) {
    const std::string ready = std::to_string(holdback_.ready());
    const postgres::Result due =
        connection.query("SELECT id FROM trail.mirrors_due($1) AS id ORDER BY id <= $2, id",
                         {ready, std::to_string(last_turn_)});
    for (int row = 0; row < due.rows() && !stop.stop_requested() && !wants_new_connection();
         ++row) {
      last_turn_ = due.integer(row, 0);
      in_session_.insert(last_turn_);
      const postgres::Result problem =
          connection.query("SELECT trail.mirror_step($1, $2)", {due.text(row, 0), ready});
      if (!problem.is_null(0, 0)) {
        log::warn("cannot mirror {}", problem.text(0, 0));
      }
    }
    return due.rows() > 0;
  }

  bool queue_events(postgres::Connection& connection) {
    const Clock::time_point caught_up_at = caught_up_.at;
    const postgres::Result store =
        connection.query("SELECT trail.committed_revision(), trail.last_revision()");
    const std::int64_t committed = store.integer(0, 0);
    holdback_.observe({caught_up_at, committed, store.integer(0, 1), Clock::now()});
    // Retention and checks must never see the cursor past a new table's events before these are
    // queued.
    postgres::Transaction transaction(connection);
    const postgres::Result taken = connection.query("SELECT * FROM trail.mirror_take($1, $2)",
                                                    {std::to_string(committed), kEventsAtOnce});
    if (taken.boolean(0, 1)) {
      connection.query("SELECT trail.mirror_plan($1)", {settings_});
    }
    transaction.commit();
    holdback_.note_queued(taken.integer(0, 0));
    return taken.integer(0, 0) < committed;
  }

  void count(postgres::Connection& connection) {
    const Clock::time_point start = Clock::now();
    const postgres::Result totals = connection.query(R"(
        SELECT count(*), sum(queued), sum(failed), count(problem), count(*) FILTER (WHERE needs_snapshot)
        FROM trail.mirror_status)");
    // A long queue takes long to count.
    next_count_ = Clock::now() + kCountEvery + 20 * (Clock::now() - start);
    const auto total = [&](int column) { return totals.nullable_integer(0, column).value_or(0); };
    const std::scoped_lock lock(mutex_);
    metrics_ = {gauge("mirror_tables", "Source tables that are mirrored.", total(0)),
                gauge("mirror_queued_events", "Events that wait to be mirrored.", total(1)),
                gauge("mirror_failed_events", "Events that a mirror has passed over.", total(2)),
                gauge("mirror_stalled_tables", "Mirrors that a problem holds up.", total(3)),
                gauge("mirror_incomplete_tables", "Mirrors that need a snapshot.", total(4))};
  }

  std::string settings_;
  std::string group_;
  const store::CaughtUp& caught_up_;
  Holdback holdback_;
  std::set<std::int64_t> in_session_;
  std::int64_t last_turn_ = 0;
  Clock::time_point round_ended_;
  Clock::time_point next_count_;
  mutable std::mutex mutex_;
  std::vector<Metric> metrics_;
};

}  // namespace

std::unique_ptr<store::Job> make_job(const MirrorConfig& config, const std::string& group,
                                     const store::CaughtUp& caught_up) {
  return std::make_unique<Mirror>(config, group, caught_up);
}

void switch_off(postgres::Connection& store) {
  store.query("SELECT trail.mirror_off()");
}

void expire_rows(postgres::Connection& store, const std::string& retention) {
  const postgres::Result mirrors = store.query("SELECT id FROM trail.mirrors WHERE active");
  for (int row = 0; row < mirrors.rows(); ++row) {
    store.query("SELECT trail.mirror_expire($1, $2)", {mirrors.text(row, 0), retention});
  }
}

void remember_losses(postgres::Connection& store) {
  store.query(
      "UPDATE trail.mirrors AS m SET needs_snapshot = true "
      "WHERE NOT needs_snapshot AND trail.mirror_needs_snapshot(m)");
}

}  // namespace tupletrail::mirror
