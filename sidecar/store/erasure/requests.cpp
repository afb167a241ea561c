#include "store/erasure/requests.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/exit.hpp"
#include "base/json.hpp"
#include "base/json_object.hpp"
#include "base/secret.hpp"
#include "base/text.hpp"
#include "clients/http/refusal.hpp"
#include "clients/postgres/sql.hpp"
#include "event/id.hpp"
#include "query/key.hpp"
#include "query/table_name.hpp"
#include "store/copy_rows.hpp"
#include "store/erasure/candidates.hpp"
#include "store/erasure/orders.hpp"
#include "store/writer.hpp"

namespace tupletrail::store {
namespace {

using query::ErasureRequest;

constexpr std::size_t kLongestReason = 1000;
constexpr std::size_t kLongestHoldName = 100;

// A release counts here before the collector has acted on it.
constexpr const char* kHoldsInForce = R"(
    SELECT h.name, {}, (SELECT a.details ->> 'reason' FROM trail.admin_events AS a
                        WHERE (a.source, a.at, a.action) = (h.source, h.placed_at, 'hold') LIMIT 1)
    FROM trail.holds AS h WHERE h.source = $1 AND h.released_at IS NULL AND NOT EXISTS (
        SELECT FROM trail.admin_events AS r
        WHERE (r.source, r.action, r.details ->> 'name') = (h.source, 'release', h.name) AND r.at > h.placed_at)
    ORDER BY h.placed_at)";

void require(bool condition, const char* otherwise) {
  if (!condition) {
    throw UsageError(otherwise);
  }
}

void require_reason(const std::string& reason) {
  require(!trimmed(reason).empty() && reason.size() <= kLongestReason,
          "give a --reason of up to 1000 characters; it is kept for ever, so name the request and "
          "not the person");
}

json::Object row_of(const std::string& typed, const event::Scope& form) {
  if (!query::is_key_object(typed)) {
    return {{"values", event::Texts{form.in_own_form(typed)}}};
  }
  const auto key = json::ParsedObject::parse(typed);
  require(key && !key->members().empty(), "--key: expected one value, or a JSON object");
  event::Texts names;
  event::Texts values;
  for (const auto& [name, json] : key->members()) {
    const std::optional<std::string> text = event::value_text(json::compact(json));
    require(text.has_value(), "--key: a null matches no event");
    names.push_back(name);
    values.push_back(form.in_own_form(*text));
  }
  return {{"names", std::vector<event::Texts>{names}}, {"values", values}};
}

json::Object table_entry(const ErasureRequest& request, const event::Scope& form) try {
  json::Object entry;
  if (!request.table.empty()) {
    const query::TableName name = query::parse_table_name(request.table);
    entry.add_unless_empty("schema", name.schema).add("table", name.table);
  }
  if (!request.key.empty()) {
    entry.add("rows", json::Array{row_of(request.key, form)});
  }
  event::Texts tags;
  for (const auto& [name, value] : request.tags) {
    tags.push_back(name);
  }
  return request.columns.empty()
             ? entry.add("keep", tags)
             : entry.add("columns", request.columns).add("tags", request.columns);
} catch (const http::Refusal& refusal) {
  throw UsageError(refusal.what());
}

// The store does not know which columns are keys or tags, so any column makes it hash their values.
json::Object scope_of(const ErasureRequest& request) {
  require(request.key.empty() || !request.table.empty(), "--key needs its --table");
  event::Scope form;
  if (!request.actor.empty() ||
      (!request.columns.empty() && (!request.key.empty() || !request.tags.empty()))) {
    form.salt = crypto::random_secret().substr(0, 2 * event::kSaltBytes);
  }
  json::Object scope{{"tables", json::Object{{"*", table_entry(request, form)}}}};
  scope.add_unless_empty("salt", form.salt);
  for (const auto& [name, time] : {std::pair("since", request.since), {"until", request.until}}) {
    if (time) {
      scope.add(name, time_text(*time).view());
    }
  }
  if (!request.actor.empty()) {
    scope.add("actor", form.in_own_form(request.actor));
  }
  json::Object tags;
  for (const auto& [name, value] : request.tags) {
    tags.add(name, event::Texts{form.in_own_form(value)});
  }
  return request.tags.empty() ? scope : scope.add("tags", tags);
}

std::vector<query::ErasedCount> count_events(postgres::Connection& store,
                                             const event::Erasure& erasure) {
  const event::Eraser eraser = eraser_for(store, {erasure});
  std::map<std::string, query::ErasedCount> tables;
  for (const std::string& period : period_conditions(store, erasure.scope.span)) {
    for_each_row(
        store,
        fmt::format("SELECT concat_ws('.', schema_name, table_name), event FROM trail.events "
                    "WHERE {} AND {}",
                    period, candidates_sql(store, erasure.source, erasure.scope)),
        [&](const CopiedRow& row) {
          const event::Eraser::Outcome outcome = eraser.apply(erasure.source, row[1].value_or(""));
          if (outcome.text || !outcome.held_back.empty()) {
            query::ErasedCount& count = tables[std::string(row[0].value_or(""))];
            ++(outcome.text ? count.events : count.held);
          }
        });
  }
  std::vector<query::ErasedCount> counts;
  counts.reserve(tables.size());
  for (const auto& [table, count] : tables) {
    counts.push_back({table, count.events, count.held});
  }
  return counts;
}

}  // namespace

Requests::Requests(postgres::Connection& store, std::string span, std::string source)
    : store_(store), span_(std::move(span)), source_(std::move(source)) {
  const postgres::Result known = store_.query(
      "SELECT trail.is_sealed($1), EXISTS (SELECT FROM trail.forwarders WHERE source = $1 AND NOT "
      "is_retired)",
      {source_});
  require(!known.boolean(0, 0),
          "that source is sealed, so its erasures and holds must be made at its database");
  require(!known.boolean(0, 1),
          "that source has an outbox; leave --source out, and use a file whose source section "
          "names its database");
}

query::ErasureResult Requests::erase(const ErasureRequest& request, bool is_dry_run) {
  require_reason(request.reason);
  require(!request.key.empty() || !request.tags.empty() || !request.columns.empty() ||
              !request.actor.empty(),
          "say what to erase: a --table with a --key or a --column, a --tag, or an --actor");
  require(request.columns.empty() || request.actor.empty(), "give --actor or --column, not both");
  require(request.columns.empty() || !request.table.empty() || !request.tags.empty(),
          "--column needs its --table, or a --tag");
  const std::string text = event_text(
      "erase", json::Object{{"reason", request.reason}, {"scope", scope_of(request)}}.text());
  const std::optional<event::Erasure> erasure = event::Erasure::parse(text);
  require(erasure.has_value(), "the arguments are not valid UTF-8");
  query::ErasureResult result{.id = std::nullopt, .counts = count_events(store_, *erasure)};
  if (!is_dry_run) {
    write(text);
    approve_erasure(store_, erasure->id, source_);
    result.id = erasure->id;
  }
  return result;
}

void Requests::hold(const std::string& name, const ErasureRequest& request) {
  require_reason(request.reason);
  require(!name.empty() && name.size() <= kLongestHoldName,
          "a hold needs a name of up to 100 characters");
  require(!request.table.empty() || !request.tags.empty() || request.since || request.until,
          "say what to hold: a --table, a --key, a --tag or a time");
  require(!is_in_force(name), "a hold of that name is in force already");
  write(event_text("admin", json::Object{{"action", "hold"},
                                         {"name", name},
                                         {"reason", request.reason},
                                         {"scope", scope_of(request)}}
                                .text()));
}

void Requests::release(const std::string& name, const std::string& reason) {
  require(is_in_force(name), "no hold of that name is in force; tupletrail hold --list shows them");
  write(event_text("admin", json::Object{{"action", "release"}, {"name", name}}
                                .add_unless_empty("reason", reason)
                                .text()));
}

postgres::Result Requests::read_holds() {
  return store_.query(fmt::format(kHoldsInForce, postgres::time_as_text("h.placed_at")), {source_});
}

bool Requests::is_in_force(const std::string& hold) {
  const postgres::Result holds = read_holds();
  for (int row = 0; row < holds.rows(); ++row) {
    if (holds.text(row, 0) == hold) {
      return true;
    }
  }
  return false;
}

std::string Requests::event_text(const char* op, const std::string& description) {
  const postgres::Result session =
      store_.query(fmt::format("SELECT session_user, (random() * 1e18)::bigint, {}",
                               postgres::time_as_number("clock_timestamp()")));
  const Timestamp at = from_unix_microseconds(session.integer(0, 2));
  return json::Object{{"v", 1},
                      {"id", event::id_text(at, session.integer(0, 1)).view()},
                      {"source", source_},
                      {"at", time_text(at).view()},
                      {"schema", "trail"},
                      {"table", "events"},
                      {"op", op},
                      {"new", json::Value::raw(description)},
                      {"tupletrail", json::Value::raw(std::string(event::kMarker))},
                      {"login", session.text(0, 0)}}
      .text();
}

void Requests::write(const std::string& event) {
  Writer writer(store_, span_);
  if (const std::optional<std::string> problem = writer.add(event, {}, false)) {
    throw UsageError("the store refuses the event that records this: " + *problem);
  }
  writer.restore();
}

}  // namespace tupletrail::store
