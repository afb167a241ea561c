// Where credentials for S3 come from, when they expire. Each throws http::Error.
#pragma once

#include <string>
#include <vector>

#include "clients/s3/config.hpp"

namespace tupletrail::s3 {

struct WebIdentity {
  std::string token_file;
  std::string role_arn;
  std::string session_name;
  std::string sts_endpoint;
  std::string ca_file;
};

// Trades the token that is in the file now for a session.
Credentials assume_role(const WebIdentity& identity);

// The command prints what the AWS tools expect of a `credential_process`.
Credentials run_for_credentials(const std::vector<std::string>& command);

}  // namespace tupletrail::s3
