#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "clients/s3/config.hpp"
#include "config/keys.hpp"

namespace tupletrail {

struct LogFolderConfig {
  std::string folder;
  std::string pattern = "*";
  std::chrono::milliseconds quiet_for = std::chrono::hours(1);
  bool remove = false;
};

struct ArchiveConfig {
  std::string folder;  // empty if `s3` is set
  std::optional<s3::Config> s3;
  std::chrono::milliseconds after = std::chrono::hours(1);
  std::chrono::milliseconds every = std::chrono::minutes(10);
  std::int64_t file_size = std::int64_t{128} << 20;
  std::map<std::string, LogFolderConfig> logs;  // by name
};

// A blank section counts as none.
ConfigKeys archive_keys(std::optional<ArchiveConfig>& archive);

}  // namespace tupletrail
