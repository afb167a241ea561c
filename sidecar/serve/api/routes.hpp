// The routes of config/openapi.yaml under /api/.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "clients/http/parameters.hpp"
#include "serve/auth/tokens.hpp"
#include "serve/api/instance.hpp"
#include "clients/http/message.hpp"

namespace tupletrail::serve {

// A request whose caller is known.
struct Call {
  Instance& instance;
  postgres::Connection& connection;
  const auth::Caller& caller;
  const api::Parameters parameters;
  const std::string path_value;  // what stood for the {name} in the route's path
  const std::string_view body;
};

struct Route {
  std::string method;
  std::string path;
  std::vector<std::string> parameters;
  Reply (*answer)(const Call&);
};

// The path decides who may call, so that no route can be more open than its neighbours.
auth::Role role_needed(std::string_view path);

struct Match {
  const Route* route = nullptr;
  std::string path_value;
  std::string allowed_methods;  // empty if no route has the path
};

Match find_route(std::string_view method, std::string_view path);

// In event_routes.cpp.
Reply list_events(const Call& call);
Reply row_history(const Call& call);
Reply transaction(const Call& call);
Reply counts(const Call& call);
Reply export_events(const Call& call);

// In other_routes.cpp.
Reply who_am_i(const Call& call);
Reply audited_tables(const Call& call);
Reply pipeline(const Call& call);
Reply checks(const Call& call);
Reply violations(const Call& call);
Reply start_run(const Call& call);
Reply run_status(const Call& call);
Reply run_result(const Call& call);
Reply tokens(const Call& call);
Reply issue_token(const Call& call);
Reply revoke_token(const Call& call);
Reply drain(const Call& call);
Reply undrain(const Call& call);

}  // namespace tupletrail::serve
