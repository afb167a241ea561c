#include "clients/s3/credentials.hpp"

#include <fmt/core.h>

#include <pugixml.hpp>

#include "base/command.hpp"
#include "base/json_object.hpp"
#include "clients/http/client.hpp"
#include "clients/oauth/tokens.hpp"

namespace tupletrail::s3 {
namespace {

// Keys without an end are asked for again too, since they may have been rotated.
constexpr auto kLifetimeWithoutEnd = std::chrono::minutes(30);

// Both sources use the same names.
Credentials read_credentials(const std::string& origin,
                             const std::function<std::string(const char*)>& member) {
  const Timestamp now = current_time();
  const std::string expiration = member("Expiration");
  const std::optional<Timestamp> expires_at =
      expiration.empty() ? now + kLifetimeWithoutEnd : parse_rfc3339(expiration);
  Credentials credentials{member("AccessKeyId"), member("SecretAccessKey"), member("SessionToken"),
                          expires_at.value_or(now)};
  if (credentials.access_key_id.empty() || credentials.secret_access_key.empty()) {
    throw http::Error(origin + " gives no AccessKeyId and SecretAccessKey");
  }
  if ((credentials.access_key_id + credentials.session_token).find_first_of("\r\n") !=
      std::string::npos) {
    throw http::Error(origin + " gives credentials with a line break");
  }
  if (credentials.expires_at <= now) {
    throw http::Error(origin + " gives an Expiration that is past, or is no time with a zone");
  }
  return credentials;
}

}  // namespace

Credentials assume_role(const WebIdentity& identity) try {
  const std::string form = fmt::format(
      "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn={}&RoleSessionName={}"
      "&WebIdentityToken={}",
      http::percent_encode(identity.role_arn), http::percent_encode(identity.session_name),
      http::percent_encode(oauth::read_token(identity.token_file).value));
  const http::Response response =
      http::Client({.ca_file = identity.ca_file, .timeout = std::chrono::seconds(10)})
          .send({.method = "POST",
                 .url = identity.sts_endpoint + "/",
                 .headers = {{"content-type", "application/x-www-form-urlencoded"}},
                 .body = form});
  pugi::xml_document reply;
  reply.load_buffer(response.body.data(), response.body.size());
  const pugi::xml_node root = reply.document_element();
  if (!response.ok()) {
    throw http::Error(fmt::format("STS answered with status {} {:.60}", response.status,
                                  root.child("Error").child_value("Code")));
  }
  const pugi::xml_node given =
      root.first_element_by_path("AssumeRoleWithWebIdentityResult/Credentials");
  return read_credentials("STS", [&](const char* name) { return given.child_value(name); });
} catch (const std::runtime_error& error) {
  throw http::Error(fmt::format("cannot assume role {}: {}", identity.role_arn, error.what()));
}

Credentials run_for_credentials(const std::vector<std::string>& command) try {
  const std::string output = output_of(command);
  const auto given = json::ParsedObject::parse(output);
  if (!given || given->json("Version") != "1") {
    throw http::Error(command.front() + R"( prints no JSON object with "Version": 1)");
  }
  return read_credentials(command.front(), [&](const char* name) {
    return given->json(name).starts_with('"') ? given->text(name) : "";
  });
} catch (const std::runtime_error& error) {
  throw http::Error(fmt::format("cannot get credentials for S3: {}", error.what()));
}

}  // namespace tupletrail::s3
