#pragma once

#include <span>
#include <string_view>

#include "cli/config.hpp"
#include "config/value.hpp"

namespace tupletrail {

struct Key {
  std::string_view path;
  void (*read)(const Value& value, Config& config);
};

// Every key of the configuration file.
std::span<const Key> config_keys();

}  // namespace tupletrail
