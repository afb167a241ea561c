#pragma once

#include <string>

namespace tupletrail::s3 {

struct Config {
  std::string endpoint;  // empty for Amazon's
  std::string region = "us-east-1";
  std::string bucket;
  std::string prefix;  // empty, or ends with a slash
  std::string access_key_id;
  std::string secret_access_key;
  std::string session_token;
  std::string ca_file;
};

}  // namespace tupletrail::s3
