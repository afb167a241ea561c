#include <fmt/core.h>

#include "serve/api/check_results.hpp"
#include "serve/api/reports.hpp"
#include "base/json_string.hpp"
#include "base/log.hpp"
#include "serve/api/bodies.hpp"
#include "serve/api/routes.hpp"

namespace tupletrail::serve {
namespace {

using api::Refusal;
using api::Status;

api::CheckResults check_results(const Call& call) {
  if (!call.instance.config.api.reads_store) {
    throw Refusal(Status::kNotFound, "checks need a store, and this server reads the outbox");
  }
  return {call.connection, call.caller.grants};
}

api::ViolationQuery violation_query(const api::Parameters& parameters) {
  return {.check = parameters.one("check"),
          .run = std::nullopt,
          .before = parameters.integer("cursor", 0, INT64_MAX),
          .limit = api::read_limit(parameters)};
}

void add_remote_source(Instance& instance, api::Pipeline& parts) {
  try {
    instance.source_pool.run(
        [&](postgres::Connection& source) { api::add_source_parts(source, parts); });
  } catch (const std::runtime_error& error) {
    log::warn("cannot read the source's status: {}", error.what());
    parts.push_back(api::unreachable_source(instance.config.source.name));
  }
}

Reply set_drained(const Call& call, bool drained) {
  call.instance.drained_by_admin = drained;
  log::info("{} {} this instance", call.caller.name, drained ? "drained" : "stopped draining");
  return {.status = Status::kNoContent};
}

}  // namespace

Reply who_am_i(const Call& call) {
  const Config& config = call.instance.config;
  return {.body = fmt::format(
              R"({{"name":{},"role":"{}","tables":{},"reads":"{}","search":{},"version":"{}"}})",
              event::json_string(call.caller.name), auth::to_text(call.caller.role),
              auth::to_json(call.caller.grants), config.api.reads_store ? "store" : "outbox",
              config.api.reads_store && config.search, TUPLETRAIL_VERSION)};
}

Reply audited_tables(const Call& call) {
  return {.body = api::tables_json(call.connection, *call.instance.trail, call.caller.grants)};
}

Reply pipeline(const Call& call) {
  if (call.caller.grants) {
    throw Refusal(Status::kForbidden,
                  "the pipeline carries every table, and this token is limited to some");
  }
  const Config& config = call.instance.config;
  api::Pipeline parts;
  if (!config.api.reads_store) {
    api::add_source_parts(call.connection, parts);
  } else {
    if (!config.source.name.empty()) {
      add_remote_source(call.instance, parts);
    }
    api::add_store_parts(call.connection, parts);
  }
  return {.body = api::pipeline_json(parts)};
}

Reply checks(const Call& call) {
  return {.body = call.instance.config.api.reads_store ? check_results(call).checks()
                                                       : R"({"checks":[]})"};
}

Reply violations(const Call& call) {
  const api::ViolationQuery query = violation_query(call.parameters);
  if (!call.instance.config.api.reads_store && !query.check) {
    return {.body = R"({"violations":[],"next":null})"};
  }
  return {.body = "{" + check_results(call).violations(query) + "}"};
}

Reply start_run(const Call& call) {
  return {
      .status = Status::kAccepted,
      .body = check_results(call).request_run(read_check_name(call.body), call.caller.name).json};
}

Reply run_status(const Call& call) {
  return {.body = check_results(call).run(api::read_integer("id", call.path_value)).json};
}

Reply run_result(const Call& call) {
  api::CheckResults results = check_results(call);
  api::ViolationQuery query = violation_query(call.parameters);
  query.run = api::read_integer("id", call.path_value);
  const api::Run run = results.run(*query.run);
  if (!run.has_ended) {
    throw Refusal(Status::kConflict, fmt::format("run {} has not ended yet", *query.run));
  }
  return {.body = fmt::format(R"({{"run":{},{}}})", run.json, results.violations(query))};
}

Reply tokens(const Call& call) {
  return {.body = auth::to_json(auth::list_tokens(call.connection))};
}

Reply issue_token(const Call& call) {
  const auth::Token token =
      auth::issue_token(call.connection, *call.instance.trail, read_token_request(call.body));
  log::info("{} issued the {} token {}", call.caller.name, auth::to_text(token.caller.role),
            token.caller.name);
  return {.status = Status::kCreated, .body = auth::to_json(token, true)};
}

Reply revoke_token(const Call& call) {
  auth::revoke_token(call.connection, call.path_value);
  log::info("{} revoked the token {}", call.caller.name, call.path_value);
  return {.status = Status::kNoContent};
}

Reply drain(const Call& call) {
  return set_drained(call, true);
}

Reply undrain(const Call& call) {
  return set_drained(call, false);
}

}  // namespace tupletrail::serve
