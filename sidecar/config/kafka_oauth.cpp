#include "config/kafka_oauth.hpp"

#include <algorithm>
#include <memory>

#include "base/renewed.hpp"
#include "base/text.hpp"
#include "clients/oauth/tokens.hpp"
#include "config/keys.hpp"
#include "config/readers.hpp"

namespace tupletrail {
namespace {

std::string read_token_url(const Value& value) {
  if (read_url(value).has_credentials) {
    value.fail("expected a URL without credentials, which have keys of their own");
  }
  return value.text("a URL");
}

// RFC 7628 allows no other names.
kafka::Properties read_extensions(const Value& section) {
  constexpr std::size_t kLongestName = 100;
  kafka::Properties extensions;
  for (const Value& entry : section.entries()) {
    if (!is_made_of(lower_case(entry.key()), "abcdefghijklmnopqrstuvwxyz", kLongestName) ||
        entry.key() == "auth") {
      entry.fail("expected a name of ASCII letters, other than auth");
    }
    extensions[entry.key()] = read_line(entry);
  }
  return extensions;
}

}  // namespace

kafka::TokenSource read_kafka_oauth(const Value& section) {
  oauth::ClientCredentials client;
  std::string file;
  std::vector<std::string> command;
  kafka::Properties extensions;
  const KeysRead given = read_keys(
      section,
      {{"token_url", [&](const Value& v) { client.token_url = read_token_url(v); }},
       {"client_id", [&](const Value& v) { client.client_id = read_line(v); }},
       {"client_secret", [&](const Value& v) { client.client_secret = v.secret("a secret"); }},
       {"scope", [&](const Value& v) { client.scope = read_line(v); }},
       {"ca_file", [&](const Value& v) { client.ca_file = read_file_name(v); }},
       {"token_file", [&](const Value& v) { file = read_file_name(v); }},
       {"token_command", [&](const Value& v) { command = read_command(v); }},
       {"extensions", [&](const Value& v) { extensions = read_extensions(v); }}});
  const auto count = [&](std::initializer_list<const char*> keys) {
    return std::ranges::count_if(keys, [&](const char* key) { return given.has(key); });
  };
  if (count({"token_url", "token_file", "token_command"}) != 1) {
    section.fail("expected one of token_url, token_file and token_command");
  }
  if (given.has("token_url")) {
    require_value(section, "client_id", client.client_id);
    require_value(section, "client_secret", client.client_secret);
  } else if (count({"client_id", "client_secret", "scope", "ca_file"}) > 0) {
    section.fail("client_id, client_secret, scope and ca_file go with token_url");
  }
  const auto token = std::make_shared<Renewed<oauth::Token>>([=] {
    return !file.empty()      ? oauth::read_token(file)
           : !command.empty() ? oauth::run_for_token(command)
                              : oauth::request_token(client);
  });
  return [token, extensions] {
    const oauth::Token current = token->get();
    return kafka::Token{current.value, current.expires_at, extensions};
  };
}

}  // namespace tupletrail
