// The sections `store`, `collector` and `mirror`.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace tupletrail {

class Value;

struct StoreConfig {
  std::string postgres;                // a libpq string or URI, which may hold a password
  std::string partition_by = "month";  // or day, week
  std::optional<std::chrono::milliseconds> retention;
};

struct CollectorConfig {
  std::string group = "tupletrail";
  std::vector<std::string> topics;  // as kafka.topic, which is the default
};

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
};

std::string read_group(const Value& value);
std::vector<std::string> read_topics(const Value& value);
std::string read_mirror_target(const Value& value);
std::string read_name_part(const Value& value);
std::vector<MirrorChoice> read_mirror_tables(const Value& value);

}  // namespace tupletrail
