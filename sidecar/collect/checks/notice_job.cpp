#include "collect/checks/notice_job.hpp"

#include "clients/webhook/webhook.hpp"

namespace tupletrail::checks {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr auto kExpireEvery = 1min;
constexpr auto kLookEvery = 1s;
constexpr auto kBetweenMessages = 5s;

// Up to 20 checks. Those that waited longest come first, so that a noisy one crowds out none.
constexpr const char* kNews = R"(
    SELECT jsonb_strip_nulls(jsonb_build_object(
               'check', name, 'description', description, 'violations', fresh, 'examples', examples,
               'error', CASE WHEN broken THEN problem END)),
           concat_ws(E'\n',
               CASE WHEN fresh > 0 THEN format('Check %s has %s new violation%s: %s', name, fresh,
                                               CASE WHEN fresh > 1 THEN 's' END, description) END,
               CASE WHEN broken THEN format('Check %s cannot run: %s', name, problem) END),
           jsonb_build_object('name', name, 'violations', violations, 'last_id', last_id, 'broken', broken)
    FROM trail.check_news ORDER BY announced_at NULLS FIRST, name LIMIT 20)";

// One row at a time, so that it cannot deadlock with those that record verdicts.
constexpr const char* kMarkAnnounced = R"(
    UPDATE trail.checks AS c
    SET announced = n.violations, announced_id = n.last_id, announced_at = now(),
        error_announced = c.error_announced OR n.broken AND c.errors > 0
    FROM jsonb_to_record($1) AS n (name text, violations bigint, last_id bigint, broken boolean)
    WHERE c.name = n.name)";

// Returns whether there was anything to tell.
bool announce(postgres::Connection& connection, const webhook::Config& webhook,
              const std::stop_token& stop) {
  const postgres::Result news = connection.query(kNews);
  if (news.rows() == 0) {
    return false;
  }
  webhook::Message message{"checks", "", {}};
  for (int row = 0; row < news.rows(); ++row) {
    message.items.push_back(json::Value::raw(news.text(row, 0)));
    message.text += (row == 0 ? "" : "\n") + news.text(row, 1);
  }
  webhook::send(webhook, message, cancelled_by(stop));
  for (int row = 0; row < news.rows(); ++row) {
    connection.query(kMarkAnnounced, {news.text(row, 2)});
  }
  return true;
}

}  // namespace

std::chrono::milliseconds NoticeJob::run(postgres::Connection& connection,
                                         const std::stop_token& stop) {
  if (Clock::now() >= next_expiry_) {
    connection.query("DELETE FROM trail.checks WHERE retired_at < now() - interval '30 days'");
    next_expiry_ = Clock::now() + kExpireEvery;
  }
  if (!webhook_ || registry_->checks().empty()) {
    return kExpireEvery;
  }
  return announce(connection, *webhook_, stop) ? kBetweenMessages : kLookEvery;
}

}  // namespace tupletrail::checks
