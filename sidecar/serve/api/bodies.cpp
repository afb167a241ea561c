#include "serve/api/bodies.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "clients/http/refusal.hpp"

namespace tupletrail::api {
namespace {

using Json = nlohmann::json;

// A misspelt "tables" must not give a token that reads everything.
Json read_object(std::string_view body, const std::vector<std::string>& known) {
  Json object = Json::parse(body, nullptr, false);
  if (!object.is_object()) {
    throw http::bad_request("the body is not a JSON object");
  }
  for (const auto& member : object.items()) {
    if (std::ranges::count(known, member.key()) == 0) {
      throw http::bad_request(fmt::format(R"(unknown field "{}"; expected one of {})", member.key(),
                                          fmt::join(known, ", ")));
    }
  }
  return object;
}

std::string read_text(const Json& value, std::string_view name) {
  if (!value.is_string() || value.get_ref<const std::string&>().find('\0') != std::string::npos) {
    throw http::bad_request(fmt::format("{}: expected a string", name));
  }
  return value.get<std::string>();
}

}  // namespace

auth::TokenRequest read_token_request(std::string_view body) {
  Json object = read_object(body, {"name", "role", "tables", "expires_in"});
  auth::TokenRequest request;
  request.name = read_text(object["name"], "name");
  if (!object["role"].is_null()) {
    request.role = read_text(object["role"], "role");
  }
  if (!object["expires_in"].is_null()) {
    request.expires_in = read_text(object["expires_in"], "expires_in");
  }
  if (object["tables"].is_array()) {
    request.tables.emplace();
    for (const Json& table : object["tables"]) {
      request.tables->push_back(read_text(table, "each of tables"));
    }
  } else if (!object["tables"].is_null()) {
    throw http::bad_request(R"(tables: expected a list such as ["public.orders"])");
  }
  return request;
}

std::string read_check_name(std::string_view body) {
  return read_text(read_object(body, {"check"})["check"], "check");
}

}  // namespace tupletrail::api
