#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace tupletrail {

struct S3Config {
  std::string endpoint;  // empty for Amazon's
  std::string region = "us-east-1";
  std::string bucket;
  std::string prefix;  // empty, or ends with a slash
  std::string access_key_id;
  std::string secret_access_key;
  std::string session_token;
  std::string ca_file;
};

struct LogFolderConfig {
  std::string folder;
  std::string pattern = "*";
  std::chrono::milliseconds quiet_for = std::chrono::hours(1);
  bool remove = false;
};

struct ArchiveConfig {
  std::string folder;  // empty if `s3` is set
  std::optional<S3Config> s3;
  std::chrono::milliseconds after = std::chrono::hours(1);
  std::chrono::milliseconds every = std::chrono::minutes(10);
  std::int64_t file_size = std::int64_t{128} << 20;
  std::map<std::string, LogFolderConfig> logs;  // by name
};

}  // namespace tupletrail
