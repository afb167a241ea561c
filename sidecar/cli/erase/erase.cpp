#include <fmt/core.h>

#include "base/exit.hpp"
#include "base/json_object.hpp"
#include "base/printable.hpp"
#include "base/terminal.hpp"
#include "cli/erase/sessions.hpp"
#include "collect/archive/rewrite.hpp"
#include "event/id.hpp"
#include "source/erasures.hpp"
#include "store/erasure/orders.hpp"
#include "store/erasure/requests.hpp"

namespace tupletrail::erase {
namespace {

void print_result(const query::ErasureResult& result, const char* place, bool as_json) {
  json::Array tables;
  std::string text;
  for (const auto& [table, events, held] : result.counts) {
    tables.emplace_back(json::Object{{"table", table}, {"events", events}, {"held", held}});
    text += fmt::format("{}: {} events{}\n", printable(table), events,
                        held > 0 ? fmt::format(", and {} that a hold keeps", held) : "");
  }
  if (result.counts.empty()) {
    text += fmt::format("The {} has no such value.\n", place);
  }
  text += result.id ? fmt::format(
                          "Erasure {} is on its way to every copy. Follow it with "
                          "tupletrail erase --status.\n",
                          *result.id)
                    : fmt::format(
                          "This was a dry run, which counts only events in the {}. Add "
                          "--execute to erase from every copy.\n",
                          place);
  print(as_json ? printable(json::Object{{"id", result.id}, {"tables", tables}}.text()) + "\n"
                : text);
}

store::StoredErasure stored_erasure(postgres::Connection& store, const std::string& id,
                                    const std::string& source) {
  if (!event::parse_uuid(id)) {
    throw UsageError(fmt::format(R"(expected an erasure's id, found "{}")", id));
  }
  const auto found = store::read_erasures(store, "id = $1 AND $2 IN ('', source)", {id, source});
  if (found.size() != 1) {
    throw UsageError(found.empty() ? "the store has no such erasure; see tupletrail erase --status"
                                   : "several sources have such an erasure; add --source");
  }
  return found.front();
}

int act_on_erasure(const Config& config, const EraseOptions& options) {
  postgres::Connection store = open_store(config);
  const store::StoredErasure erasure =
      stored_erasure(store, options.approve + options.retry + options.repeat, options.scope.source);
  if (!options.approve.empty()) {
    store::approve_erasure(store, erasure.id, erasure.source);
    print("Approved. Follow it with tupletrail erase --status.\n");
  } else if (!options.retry.empty()) {
    archive::forget_obstacles(store, erasure.id);
    store::begin_next_round(store, erasure.id, erasure.source);
    print("Every copy will apply it again. Follow it with tupletrail erase --status.\n");
  } else if (erasure.source != config.source.name || !erasure.is_in_force) {
    throw UsageError("--repeat needs an erasure that is in force, and a file with its source");
  } else {
    postgres::Connection source = open_source(config);
    const std::string description(json::ParsedObject::parse(erasure.text).value().json("new"));
    print_result(source::erase_again(source, erasure.id, description), "outbox", options.json);
  }
  return kExitDone;
}

}  // namespace

int run_erase(const Config& config, const EraseOptions& options) {
  if (options.status) {
    return run_status(config, options.json);
  }
  if (!(options.approve + options.retry + options.repeat).empty()) {
    return act_on_erasure(config, options);
  }
  if (options.scope.source.empty()) {
    postgres::Connection source = open_source(config);
    print_result(source::erase(source, read_request(source, options.scope), !options.execute),
                 "outbox", options.json);
  } else {
    postgres::Connection store = open_store(config);
    store::Requests requests(store, config.store.partition_by, options.scope.source);
    print_result(requests.erase(read_request(store, options.scope), !options.execute), "store",
                 options.json);
  }
  return kExitDone;
}

}  // namespace tupletrail::erase
