#include "base/version.hpp"
#include "serve/api/audited_tables.hpp"
#include "serve/api/routes.hpp"

namespace tupletrail::api {

http::Reply who_am_i(const Call& call) {
  const serve::Config& config = call.instance.config;
  return http::json_reply({{"name", call.caller.name},
                           {"role", auth::to_text(call.caller.role)},
                           {"tables", auth::to_json(call.caller.grants)},
                           {"tags", auth::to_json(call.caller.tags)},
                           {"reads", config.api.reads_store ? "store" : "outbox"},
                           {"search", config.api.reads_store && config.search},
                           {"verifies", call.instance.verifies()},
                           {"version", version()}});
}

http::Reply audited_tables(const Call& call) {
  return {.body = tables_json(call.connection, *call.instance.trail, call.caller)};
}

http::Reply pipeline(const Call& call) {
  if (call.caller.grants) {
    throw http::Refusal(http::Status::kForbidden,
                        "the pipeline carries every table, and this token is limited to some");
  }
  return http::json_reply(call.instance.health.get().json());
}

}  // namespace tupletrail::api
