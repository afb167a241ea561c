#include "base/log.hpp"
#include "base/version.hpp"
#include "serve/api/reports.hpp"
#include "serve/api/routes.hpp"

namespace tupletrail::api {
namespace {

void add_remote_source(Instance& instance, Pipeline& parts) {
  try {
    instance.source_pool.run(
        [&](postgres::Connection& source) { add_source_parts(source, parts); });
  } catch (const std::runtime_error& error) {
    log::warn("cannot read the source's status: {}", error.what());
    parts.push_back(unreachable_source(instance.config.source.name));
  }
}

}  // namespace

http::Reply who_am_i(const Call& call) {
  const serve::Config& config = call.instance.config;
  return http::json_reply({{"name", call.caller.name},
                           {"role", auth::to_text(call.caller.role)},
                           {"tables", auth::to_json(call.caller.grants)},
                           {"reads", config.api.reads_store ? "store" : "outbox"},
                           {"search", config.api.reads_store && config.search},
                           {"version", version()}});
}

http::Reply audited_tables(const Call& call) {
  return {.body = tables_json(call.connection, *call.instance.trail, call.caller.grants)};
}

http::Reply pipeline(const Call& call) {
  if (call.caller.grants) {
    throw http::Refusal(http::Status::kForbidden,
                        "the pipeline carries every table, and this token is limited to some");
  }
  const serve::Config& config = call.instance.config;
  Pipeline parts;
  if (!config.api.reads_store) {
    add_source_parts(call.connection, parts);
  } else {
    if (!config.source.name.empty()) {
      add_remote_source(call.instance, parts);
    }
    add_store_parts(call.connection, parts);
  }
  return http::json_reply(pipeline_json(parts));
}

}  // namespace tupletrail::api
