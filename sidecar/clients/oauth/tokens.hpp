// Where OAuth bearer tokens come from. Each throws std::runtime_error, which never holds a token.
#pragma once

#include <string>
#include <vector>

#include "base/time.hpp"

namespace tupletrail::oauth {

struct Token {
  std::string value;
  Timestamp expires_at;
};

struct ClientCredentials {
  std::string token_url;
  std::string client_id;
  std::string client_secret;
  std::string scope;
  std::string ca_file;
};

Token request_token(const ClientCredentials& client);
Token read_token(const std::string& file);
Token run_for_token(const std::vector<std::string>& command);

}  // namespace tupletrail::oauth
