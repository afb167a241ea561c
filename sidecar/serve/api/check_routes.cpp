#include <fmt/core.h>

#include "serve/api/bodies.hpp"
#include "serve/api/check_results.hpp"
#include "serve/api/filter_parameters.hpp"
#include "serve/api/routes.hpp"

namespace tupletrail::api {
namespace {

CheckResults check_results(const Call& call) {
  if (!call.instance.config.api.reads_store) {
    throw http::Refusal(http::Status::kNotFound,
                        "checks need a store, and this server reads the outbox");
  }
  return {call.connection, call.caller.grants};
}

ViolationQuery violation_query(const http::Parameters& parameters) {
  return {.check = parameters.one("check"),
          .run = std::nullopt,
          .before = parameters.integer("cursor", 0, INT64_MAX),
          .limit = read_limit(parameters)};
}

}  // namespace

http::Reply checks(const Call& call) {
  if (!call.instance.config.api.reads_store) {
    return http::json_reply({{"checks", json::Array()}});
  }
  return {.body = check_results(call).checks()};
}

http::Reply violations(const Call& call) {
  const ViolationQuery query = violation_query(call.parameters);
  if (!call.instance.config.api.reads_store && !query.check) {
    return http::json_reply({{"violations", json::Array()}, {"next", nullptr}});
  }
  return http::json_reply(check_results(call).violations(query));
}

http::Reply start_run(const Call& call) {
  return {
      .status = http::Status::kAccepted,
      .body = check_results(call).request_run(read_check_name(call.body), call.caller.name).json};
}

http::Reply run_status(const Call& call) {
  return {.body = check_results(call).run(http::read_integer("id", call.path_value)).json};
}

http::Reply run_result(const Call& call) {
  CheckResults results = check_results(call);
  ViolationQuery query = violation_query(call.parameters);
  query.run = http::read_integer("id", call.path_value);
  const Run run = results.run(*query.run);
  if (!run.has_ended) {
    throw http::Refusal(http::Status::kConflict,
                        fmt::format("run {} has not ended yet", *query.run));
  }
  return http::json_reply(results.violations(query).add("run", json::Value::raw(run.json)));
}

}  // namespace tupletrail::api
