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

// A fraction would have been rounded by now, and the token would be for another value.
std::vector<std::string> read_tag_values(const Json& tags) {
  if (!tags.is_object() || tags.empty()) {
    throw http::bad_request(
        R"(tags: expected an object such as {"tenant_id": "42"}; leave it out for all rows)");
  }
  std::vector<std::string> pairs;
  for (const auto& [name, value] : tags.items()) {
    if (!event::is_tag_name(read_text(name, "a tag's name"))) {
      throw http::bad_request("tags: expected names of 1 to 63 bytes, without =");
    }
    const bool is_exact = value.is_number_integer() || value.is_boolean();
    pairs.push_back(name + "=" + (is_exact ? value.dump() : read_text(value, "each of tags")));
  }
  return pairs;
}

}  // namespace

auth::TokenRequest read_token_request(std::string_view body) {
  Json object = read_object(body, {"name", "role", "tables", "tags", "expires_in"});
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
  if (!object["tags"].is_null()) {
    request.tags = read_tag_values(object["tags"]);
  }
  return request;
}

std::string read_check_name(std::string_view body) {
  return read_text(read_object(body, {"check"})["check"], "check");
}

}  // namespace tupletrail::api
