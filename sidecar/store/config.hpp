// The section `store`.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "config/keys.hpp"

namespace tupletrail {

struct StoreConfig {
  std::string postgres;                // a libpq string or URI, which may hold a password
  std::string partition_by = "month";  // or day, week
  std::optional<std::chrono::milliseconds> retention;
  std::optional<std::chrono::milliseconds> dead_letter_retention;
};

ConfigKeys store_keys(StoreConfig& store);

}  // namespace tupletrail
