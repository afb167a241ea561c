#include "query/filter.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "clients/http/refusal.hpp"
#include "query/trail.hpp"
#include "base/text.hpp"

namespace tupletrail::api {
namespace {

constexpr std::int64_t kUsualLimit = 100;
constexpr std::int64_t kLargestLimit = 1000;
constexpr std::size_t kMostWords = 20;

// The + of an offset reaches us as a space unless the client has encoded it.
std::string with_offset_restored(std::string time) {
  const std::size_t space = time.rfind(' ');
  if (space != std::string::npos && time.find(':') < space &&
      time.find_first_not_of("0123456789:", space + 1) == std::string::npos) {
    time[space] = '+';
  }
  return time;
}

std::optional<event::Timestamp> read_time(postgres::Connection& connection,
                                          const Parameters& parameters, const std::string& name) {
  const auto typed = parameters.one(name);
  if (!typed) {
    return std::nullopt;
  }
  const std::string time = with_offset_restored(std::string(trimmed(*typed)));
  try {
    // Only a year in front leaves no doubt about day and month.
    if (time.find_first_not_of("0123456789") == 4) {
      const std::string number = time_as_number(
          "least(greatest($1::timestamptz, 'epoch'), '9999-12-31 23:59:59.999999Z')");
      return from_microseconds(connection.query("SELECT " + number, {time}).integer(0, 0));
    }
  } catch (const postgres::Error& error) {
    if (!error.sqlstate().starts_with("22")) {  // data exception
      throw;
    }
  }
  throw bad_request(
      fmt::format(R"({}: expected a time such as 2026-12-25 or 2026-12-25T10:00:00Z, found "{}")",
                  name, *typed));
}

// Other systems may publish ops of their own, so only a near miss is refused.
std::vector<std::string> read_ops(const Parameters& parameters) {
  static const std::vector<std::string> kKnown{"insert",   "update",   "delete",
                                               "truncate", "snapshot", "schema"};
  std::vector<std::string> ops = parameters.words("op");
  for (const std::string& op : ops) {
    if (const auto known = nearest(op, kKnown); known && *known != op) {
      throw bad_request(fmt::format(R"(op: unknown "{}"; did you mean "{}"?)", op, *known));
    }
  }
  return ops;
}

}  // namespace

Filter read_filter(postgres::Connection& connection, const Trail& trail,
                   const Parameters& parameters, const Grants& grants) {
  Filter filter(grants);
  filter.source = parameters.one("source");
  for (const std::string& table : parameters.all("table")) {
    filter.tables.push_back(trail.spell_table(connection, parse_table_name(table), grants));
  }
  if (const auto key = parameters.one("key")) {
    filter.keys = trail.spell_key(connection, filter, *key);
  }
  filter.ops = read_ops(parameters);
  filter.column = parameters.one("column");
  filter.actor = parameters.one("actor");
  filter.login = parameters.one("login");
  filter.txid = parameters.integer("txid", 0, INT64_MAX);
  filter.tx_at = read_time(connection, parameters, "tx_at");
  filter.from = read_time(connection, parameters, "from");
  filter.to = read_time(connection, parameters, "to");
  if (filter.from && filter.to && *filter.from > *filter.to) {
    throw bad_request("from is later than to");
  }
  filter.words = split(parameters.one("q").value_or(""), " \t\r\n");
  if (filter.words.size() > kMostWords) {
    throw bad_request(fmt::format("q: more than {} words", kMostWords));
  }
  return filter;
}

Paging read_paging(const Parameters& parameters, Order usual) {
  Paging paging{.order = usual, .after = std::nullopt, .limit = read_limit(parameters)};
  if (const auto order = parameters.choice("order", {"newest", "oldest"})) {
    paging.order = *order == "newest" ? Order::kNewest : Order::kOldest;
  }
  if (const auto cursor = parameters.one("cursor")) {
    paging.after = parse_cursor(*cursor);
  }
  return paging;
}

std::size_t read_limit(const Parameters& parameters) {
  return parameters.integer("limit", 1, kLargestLimit).value_or(kUsualLimit);
}

Grouping read_grouping(const Parameters& parameters) {
  const std::vector<std::string> by = parameters.words("by");
  for (const std::string& word : by) {
    read_choice("by", word, {"op", "table", "time"});
  }
  Grouping grouping{.op = by.empty() || std::ranges::count(by, "op") > 0,
                    .table = std::ranges::count(by, "table") > 0,
                    .interval = parameters.choice(
                        "interval", {"second", "minute", "hour", "day", "week", "month"})};
  if (std::ranges::count(by, "time") > 0) {
    grouping.interval = grouping.interval.value_or("day");
  } else if (grouping.interval) {
    throw bad_request("interval: has no effect without by=time");
  }
  return grouping;
}

}  // namespace tupletrail::api
