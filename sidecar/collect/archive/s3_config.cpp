#include "collect/archive/s3_config.hpp"

#include <cstdlib>
#include <memory>

#include "base/renewed.hpp"
#include "base/text.hpp"
#include "clients/s3/credentials.hpp"
#include "clients/s3/signature.hpp"
#include "config/keys.hpp"
#include "config/readers.hpp"

namespace tupletrail {
namespace {

std::string key_prefix(const Value& value) {
  std::string prefix = read_line(value) + "/";
  prefix.erase(0, prefix.find_first_not_of('/'));
  while (prefix.ends_with("//")) {
    prefix.pop_back();
  }
  for (const char* oddity : {"//", "/./", "/../"}) {
    if (("/" + prefix).find(oddity) != std::string::npos) {
      value.expected("a path such as audit/shop");
    }
  }
  return prefix;
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : std::string(trimmed(value));
}

s3::CredentialSource fixed(const s3::Credentials& keys) {
  if (keys.access_key_id.empty() || keys.secret_access_key.empty()) {
    return nullptr;
  }
  return [keys] { return keys; };
}

s3::CredentialSource renewed(s3::CredentialSource fetch) {
  return [shared = std::make_shared<Renewed<s3::Credentials>>(std::move(fetch))] {
    return shared->get();
  };
}

// Fixed keys come first, as in the AWS tools.
s3::CredentialSource from_environment(const s3::Config& s3, const std::string& sts_endpoint) {
  if (auto keys = fixed({variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"),
                         variable("AWS_SESSION_TOKEN")})) {
    return keys;
  }
  const std::string session = variable("AWS_ROLE_SESSION_NAME");
  const s3::WebIdentity identity{
      .token_file = variable("AWS_WEB_IDENTITY_TOKEN_FILE"),
      .role_arn = variable("AWS_ROLE_ARN"),
      .session_name = session.empty() ? "tupletrail" : session,
      .sts_endpoint = sts_endpoint.empty() ? s3::amazon_sts(s3.region) : sts_endpoint,
      .ca_file = sts_endpoint.empty() ? "" : s3.ca_file};
  // A token that is meant for another server must not go to Amazon.
  if (identity.token_file.empty() || identity.role_arn.empty() ||
      (sts_endpoint.empty() && !s3.endpoint.empty())) {
    return nullptr;
  }
  return renewed([identity] { return s3::assume_role(identity); });
}

}  // namespace

s3::Config read_s3(const Value& section) {
  s3::Config s3;
  s3::Credentials keys;
  std::vector<std::string> command;
  std::string sts_endpoint;
  read_keys(section,
            {{"endpoint", [&](const Value& v) { s3.endpoint = read_server_url(v); }},
             {"region", [&](const Value& v) { s3.region = read_name(v); }},
             {"bucket", [&](const Value& v) { s3.bucket = read_name(v); }},
             {"prefix", [&](const Value& v) { s3.prefix = key_prefix(v); }},
             {"access_key_id", [&](const Value& v) { keys.access_key_id = read_line(v); }},
             {"secret_access_key", [&](const Value& v) { keys.secret_access_key = read_line(v); }},
             {"session_token", [&](const Value& v) { keys.session_token = read_line(v); }},
             {"credential_command", [&](const Value& v) { command = read_command(v); }},
             {"sts_endpoint", [&](const Value& v) { sts_endpoint = read_server_url(v); }},
             {"ca_file", [&](const Value& v) { s3.ca_file = read_line(v); }}});
  require_value(section, "bucket", s3.bucket);
  const bool has_keys = !keys.access_key_id.empty() || !keys.secret_access_key.empty();
  if (has_keys && !command.empty()) {
    section.fail("expected either access keys or credential_command");
  }
  s3.credentials = has_keys ? fixed(keys)
                   : command.empty()
                       ? from_environment(s3, sts_endpoint)
                       : renewed([command] { return s3::run_for_credentials(command); });
  return s3;
}

}  // namespace tupletrail
