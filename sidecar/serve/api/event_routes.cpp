#include <fmt/format.h>

#include "serve/api/csv.hpp"
#include "serve/api/filter_parameters.hpp"
#include "serve/api/routes.hpp"

namespace tupletrail::api {
namespace {

constexpr int kMostExports = 16;
constexpr std::size_t kExportBatch = 5000;

query::Filter filter_of(const Call& call) {
  return read_filter(call.connection, *call.instance.trail, call.parameters, call.caller.grants);
}

http::Reply page_reply(query::Page page) {
  json::Array events;
  for (query::Event& event : page.events) {
    events.push_back(json::Value::raw(std::move(event.json)));
  }
  return http::json_reply(
      {{"events", events},
       {"next",
        json::null_if_empty(page.has_more ? query::to_cursor(page.events.back().position) : "")}});
}

json::Object count_json(const query::Grouping& grouping, const query::Group& group,
                        std::int64_t count) {
  json::Object object;
  if (grouping.interval) {
    object.add("time", group.time);
  }
  if (grouping.table) {
    object.add("source", group.source)
        .add("schema", json::null_if_empty(group.schema))
        .add("table", json::null_if_empty(group.table));
  }
  if (grouping.op) {
    object.add("op", group.op);
  }
  return object.add("count", count);
}

// Reads page after page, and holds no connection while the client takes one in.
class Export {
 public:
  Export(const Call& call, bool as_csv)
      : instance_(call.instance),
        held_(call.instance.open_exports),
        filter_(filter_of(call)),
        paging_(read_paging(call.parameters, query::Order::kNewest)),
        as_csv_(as_csv) {
    if (held_.rank() > kMostExports) {
      throw http::Refusal(http::Status::kTooManyRequests,
                          fmt::format("{} exports are running; try again later", kMostExports));
    }
    paging_.limit = kExportBatch;
  }

  std::string read(postgres::Connection& connection) {
    const query::Page page = instance_.trail->page(connection, filter_, paging_);
    std::string text;
    for (const query::Event& event : page.events) {
      text += as_csv_ ? csv_line(event.json) : event.json + "\n";
      paging_.after = event.position;
    }
    has_more_ = page.has_more;
    return text;
  }

  std::optional<std::string> next() {
    std::optional<std::string> text;
    if (has_more_) {
      instance_.pool.run([&](postgres::Connection& connection) { text = read(connection); });
    }
    return text;
  }

 private:
  Instance& instance_;
  Held held_;
  query::Filter filter_;
  query::Paging paging_;
  bool as_csv_;
  bool has_more_ = true;
};

}  // namespace

http::Reply list_events(const Call& call) {
  return page_reply(call.instance.trail->page(call.connection, filter_of(call),
                                              read_paging(call.parameters, query::Order::kNewest)));
}

http::Reply row_history(const Call& call) {
  const query::Trail& trail = *call.instance.trail;
  query::Filter filter(call.caller.grants);
  filter.source = call.parameters.one("source");
  filter.tables = {trail.spell_table(
      call.connection, query::parse_table_name(call.parameters.required("table")), filter.grants)};
  return page_reply(trail.history(call.connection, filter, call.parameters.required("key"),
                                  read_paging(call.parameters, query::Order::kOldest)));
}

http::Reply transaction(const Call& call) {
  query::Filter filter = filter_of(call);
  filter.txid = http::read_integer("txid", call.path_value);
  return page_reply(call.instance.trail->page(call.connection, filter,
                                              read_paging(call.parameters, query::Order::kOldest)));
}

http::Reply counts(const Call& call) {
  const query::Grouping grouping = read_grouping(call.parameters);
  query::Counts counts;
  call.instance.trail->count(call.connection, filter_of(call), grouping, counts);
  std::vector<json::Object> groups;
  std::int64_t total = 0;
  for (const auto& [group, count] : counts) {
    groups.push_back(count_json(grouping, group, count));
    total += count;
  }
  return http::json_reply({{"counts", groups}, {"total", total}});
}

// The first page is read before the reply begins, so that most failures get a status.
http::Reply export_events(const Call& call) {
  const std::string format = call.parameters.choice("format", {"jsonl", "csv"}).value_or("jsonl");
  const bool as_csv = format == "csv";
  const auto pages = std::make_shared<Export>(call, as_csv);
  return {.body = (as_csv ? csv_header() : "") + pages->read(call.connection),
          .content_type = as_csv ? "text/csv; charset=utf-8" : "application/x-ndjson",
          .headers = {{"Content-Disposition",
                       fmt::format(R"(attachment; filename="events.{}")", format)}},
          .more = [pages] { return pages->next(); }};
}

}  // namespace tupletrail::api
