// The section `source`.
#pragma once

#include <string>

#include "config/keys.hpp"

namespace tupletrail {

struct SourceConfig {
  std::string name;      // 1 to 52 of [A-Za-z0-9_.-]
  std::string postgres;  // a libpq string or URI, which may be empty or hold a password
};

// A slot's name holds 63 bytes, and starts with "tupletrail_".
inline constexpr std::size_t kLongestSourceName = 52;

ConfigKeys source_keys(SourceConfig& source);

}  // namespace tupletrail
