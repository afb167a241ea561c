#pragma once

#include <functional>
#include <string>

#include "base/time.hpp"

namespace tupletrail::s3 {

struct Credentials {
  std::string access_key_id;
  std::string secret_access_key;
  std::string session_token = {};
  Timestamp expires_at = Timestamp::max();
};

// Asked for each request, from any thread. Throws http::Error.
using CredentialSource = std::function<Credentials()>;

struct Config {
  std::string endpoint;  // empty for Amazon's
  std::string region = "us-east-1";
  std::string bucket;
  std::string prefix;            // empty, or ends with a slash
  CredentialSource credentials;  // null if none are configured
  std::string ca_file;
};

}  // namespace tupletrail::s3
