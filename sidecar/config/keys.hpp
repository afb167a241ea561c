// The keys of the configuration file. Each feature lists its own, and reads them into its own type.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "config/value.hpp"

namespace tupletrail {

struct ConfigKey {
  std::string path;  // such as kafka.topic
  std::function<void(const Value&)> read;
};

// Those of one section stand together.
using ConfigKeys = std::vector<ConfigKey>;

class KeysRead {
 public:
  // Of a key or a section.
  [[nodiscard]] bool has(const std::string& path) const { return lines_.contains(path); }
  [[nodiscard]] int line(const std::string& path) const { return lines_.at(path); }
  // Throws a yaml::Error if the key is missing.
  void require(const std::string& section, const std::string& key, std::string_view what) const;

 private:
  friend KeysRead read_keys(const Value& section, const ConfigKeys& keys);
  void read(const Value& section, const std::string& path, const ConfigKeys& keys);

  std::map<std::string, int> lines_;
};

// Reads the keys below a map, whose own path `keys` leave out, and refuses any other.
KeysRead read_keys(const Value& section, const ConfigKeys& keys);

// For a section whose absent keys leave their values empty.
void require_value(const Value& section, std::string_view key, const std::string& value);

// `value` is an entry of `section`.
[[noreturn]] void refuse_unknown_key(const Value& section, const Value& value,
                                     const std::vector<std::string>& known);

}  // namespace tupletrail
