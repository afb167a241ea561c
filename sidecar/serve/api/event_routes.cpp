#include <fmt/format.h>

#include "serve/api/csv.hpp"
#include "base/json_string.hpp"
#include "serve/api/routes.hpp"

namespace tupletrail::serve {
namespace {

using api::Order;
using event::json_string;

constexpr int kMostExports = 16;
constexpr std::size_t kExportBatch = 5000;

api::Filter read_filter(const Call& call) {
  return api::read_filter(call.connection, *call.instance.trail, call.parameters,
                          call.caller.grants);
}

Reply page_reply(const api::Page& page) {
  std::string json = R"({"events":[)";
  for (const api::Event& event : page.events) {
    json += json.back() == '[' ? "" : ",";
    json += event.json;
  }
  json += R"(],"next":)";
  json += page.has_more ? json_string(api::to_cursor(page.events.back().position)) : "null";
  json += '}';
  return {.body = std::move(json)};
}

std::string count_json(const api::Grouping& grouping, const api::Group& group, std::int64_t count) {
  const auto name = [](const std::string& text) {
    return text.empty() ? "null" : json_string(text);
  };
  std::string json = "{";
  if (grouping.interval) {
    json += fmt::format(R"("time":"{}",)", group.time);
  }
  if (grouping.table) {
    json += fmt::format(R"("source":{},"schema":{},"table":{},)", json_string(group.source),
                        name(group.schema), name(group.table));
  }
  if (grouping.op) {
    json += fmt::format(R"("op":{},)", json_string(group.op));
  }
  return json + fmt::format(R"("count":{}}})", count);
}

// Reads page after page, and holds no connection while the client takes one in.
class Export {
 public:
  Export(const Call& call, bool as_csv)
      : instance_(call.instance),
        held_(call.instance.open_exports),
        filter_(read_filter(call)),
        paging_(api::read_paging(call.parameters, Order::kNewest)),
        as_csv_(as_csv) {
    if (held_.rank() > kMostExports) {
      throw api::Refusal(api::Status::kTooManyRequests,
                         fmt::format("{} exports are running; try again later", kMostExports));
    }
    paging_.limit = kExportBatch;
  }

  std::string read(postgres::Connection& connection) {
    const api::Page page = instance_.trail->page(connection, filter_, paging_);
    std::string text;
    for (const api::Event& event : page.events) {
      text += as_csv_ ? api::csv_line(event.json) : event.json + "\n";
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
  api::Filter filter_;
  api::Paging paging_;
  bool as_csv_;
  bool has_more_ = true;
};

}  // namespace

Reply list_events(const Call& call) {
  return page_reply(call.instance.trail->page(call.connection, read_filter(call),
                                              api::read_paging(call.parameters, Order::kNewest)));
}

Reply row_history(const Call& call) {
  const api::Trail& trail = *call.instance.trail;
  api::Filter filter(call.caller.grants);
  filter.source = call.parameters.one("source");
  filter.tables = {trail.spell_table(
      call.connection, api::parse_table_name(call.parameters.required("table")), filter.grants)};
  return page_reply(trail.history(call.connection, filter, call.parameters.required("key"),
                                  api::read_paging(call.parameters, Order::kOldest)));
}

Reply transaction(const Call& call) {
  api::Filter filter = read_filter(call);
  filter.txid = api::read_integer("txid", call.path_value);
  return page_reply(call.instance.trail->page(call.connection, filter,
                                              api::read_paging(call.parameters, Order::kOldest)));
}

Reply counts(const Call& call) {
  const api::Grouping grouping = api::read_grouping(call.parameters);
  api::Counts counts;
  call.instance.trail->count(call.connection, read_filter(call), grouping, counts);
  std::vector<std::string> groups;
  std::int64_t total = 0;
  for (const auto& [group, count] : counts) {
    groups.push_back(count_json(grouping, group, count));
    total += count;
  }
  return {.body = fmt::format(R"({{"counts":[{}],"total":{}}})", fmt::join(groups, ","), total)};
}

// The first page is read before the reply begins, so that most failures get a status.
Reply export_events(const Call& call) {
  const std::string format = call.parameters.choice("format", {"jsonl", "csv"}).value_or("jsonl");
  const bool as_csv = format == "csv";
  const auto pages = std::make_shared<Export>(call, as_csv);
  return {.body = (as_csv ? api::csv_header() : "") + pages->read(call.connection),
          .content_type = as_csv ? "text/csv; charset=utf-8" : "application/x-ndjson",
          .headers = {{"Content-Disposition",
                       fmt::format(R"(attachment; filename="events.{}")", format)}},
          .more = [pages] { return pages->next(); }};
}

}  // namespace tupletrail::serve
