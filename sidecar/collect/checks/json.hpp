// Builds the JSON that carries results to the store.
#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "base/json_string.hpp"

namespace tupletrail::checks {

using event::json_string;

inline std::string json_array(const std::vector<std::string>& items) {
  return fmt::format("[{}]", fmt::join(items, ","));
}

inline std::string json_strings(std::vector<std::string> texts) {
  for (std::string& text : texts) {
    text = json_string(text);
  }
  return json_array(texts);
}

}  // namespace tupletrail::checks
