// The section `mirror`.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "config/keys.hpp"

namespace tupletrail {

// In the first three, * stands for anything. The last two are like MirrorConfig::target, or empty.
struct MirrorChoice {
  std::string source = "*";
  std::string topic = "*";
  std::string table = "*";
  std::string target;
  std::string audit_table;
};

struct MirrorConfig {
  bool enabled = false;
  std::string target = "{source}_{schema}.{table}";
  std::string audit_suffix = "_audit";
  std::string column_prefix = "trail_";
  std::vector<MirrorChoice> tables = {MirrorChoice{}};
  std::optional<std::chrono::milliseconds> retention;  // of the audit tables' rows
};

ConfigKeys mirror_keys(MirrorConfig& mirror);

}  // namespace tupletrail
