#include "collect/mirror/mirror.hpp"

#include <mutex>

#include "base/json_string.hpp"
#include "collect/mirror/ripeness.hpp"
#include "base/log.hpp"

namespace tupletrail::mirror {
namespace {

using Clock = store::Progress::Clock;
using std::chrono::milliseconds;

constexpr auto kRest = milliseconds(250);
constexpr auto kCountEvery = std::chrono::seconds(2);
constexpr const char* kEventsAtOnce = "20000";

std::string json(std::string_view text) {
  return text.empty() ? "null" : event::json_string(text);
}

std::string settings_json(const MirrorConfig& mirror) {
  std::string tables;
  for (const MirrorChoice& choice : mirror.tables) {
    tables += fmt::format(R"({}{{"source":{},"topic":{},"table":{},"target":{},"audit_table":{}}})",
                          tables.empty() ? "" : ",", json(choice.source), json(choice.topic),
                          json(choice.table), json(choice.target), json(choice.audit_table));
  }
  return fmt::format(R"({{"target":{},"audit_suffix":{},"column_prefix":{},"tables":[{}]}})",
                     json(mirror.target), json(mirror.audit_suffix), json(mirror.column_prefix),
                     tables);
}

class Mirror : public store::Duty {
 public:
  Mirror(const Config& config, const store::Progress& progress)
      : settings_(settings_json(config.mirror)),
        group_(config.collector.group),
        progress_(progress) {}

  [[nodiscard]] std::string name() const override { return "mirror"; }

  milliseconds run(postgres::Connection& connection, const std::stop_token& stop) override {
    begin_session(connection);
    const bool has_more_to_queue = queue_events(connection);
    const std::string ripe = std::to_string(ripeness_.ripe());
    const postgres::Result due = connection.query("SELECT trail.mirrors_due($1)", {ripe});
    for (int row = 0; row < due.rows() && !stop.stop_requested(); ++row) {
      const postgres::Result problem =
          connection.query("SELECT trail.mirror_step($1, $2)", {due.text(row, 0), ripe});
      if (!problem.is_null(0, 0)) {
        log::warn("cannot mirror {}", problem.text(0, 0));
      }
    }
    if (Clock::now() >= next_count_) {
      count(connection);
    }
    return has_more_to_queue || due.rows() > 0 ? milliseconds(0) : kRest;
  }

  [[nodiscard]] std::vector<Metric> metrics() const override {
    const std::scoped_lock lock(mutex_);
    return metrics_;
  }

 private:
  // A new connection may follow another instance's work, or reach a restored store.
  void begin_session(postgres::Connection& connection) {
    if (connection.query("SELECT current_setting('tupletrail.consumer_group', true)")
            .text(0, 0)
            .empty()) {
      ripeness_ = {};
      connection.query(
          "SELECT set_config('tupletrail.consumer_group', $1, false), trail.mirror_plan($2)",
          {group_, settings_});
    }
  }

  bool queue_events(postgres::Connection& connection) {
    const Clock::time_point settled_at = progress_.settled_at;
    const postgres::Result store =
        connection.query("SELECT trail.horizon(), trail.last_revision()");
    const std::int64_t horizon = store.integer(0, 0);
    ripeness_.observe({settled_at, horizon, store.integer(0, 1), Clock::now()});
    // Retention and checks must never see the cursor past a new table's events before these are
    // queued.
    connection.query("BEGIN");
    const postgres::Result taken = connection.query("SELECT * FROM trail.mirror_take($1, $2)",
                                                    {std::to_string(horizon), kEventsAtOnce});
    if (taken.boolean(0, 1)) {
      connection.query("SELECT trail.mirror_plan($1)", {settings_});
    }
    connection.query("COMMIT");
    ripeness_.note_queued(taken.integer(0, 0));
    return taken.integer(0, 0) < horizon;
  }

  void count(postgres::Connection& connection) {
    const Clock::time_point start = Clock::now();
    const postgres::Result totals = connection.query(R"(
        SELECT count(*), sum(queued), sum(failed), count(problem), count(*) FILTER (WHERE needs_snapshot)
        FROM trail.mirror_status)");
    // A long queue takes long to count.
    next_count_ = Clock::now() + kCountEvery + 20 * (Clock::now() - start);
    const auto gauge = [&](const char* name, const char* help, int column) {
      return Metric{Metric::Kind::kGauge, name, help,
                    static_cast<double>(totals.integer(0, column))};
    };
    const std::scoped_lock lock(mutex_);
    metrics_ = {gauge("mirror_tables", "Source tables that are mirrored.", 0),
                gauge("mirror_queued_events", "Events that wait to be mirrored.", 1),
                gauge("mirror_failed_events", "Events that a mirror has passed over.", 2),
                gauge("mirror_stalled_tables", "Mirrors that a problem holds up.", 3),
                gauge("mirror_incomplete_tables", "Mirrors that need a snapshot.", 4)};
  }

  std::string settings_;
  std::string group_;
  const store::Progress& progress_;
  Ripeness ripeness_;
  Clock::time_point next_count_;
  mutable std::mutex mutex_;
  std::vector<Metric> metrics_;
};

}  // namespace

std::unique_ptr<store::Duty> make_duty(const Config& config, const store::Progress& progress) {
  return std::make_unique<Mirror>(config, progress);
}

}  // namespace tupletrail::mirror
