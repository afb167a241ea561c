// Builds the JSON that carries results to the store.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

#include "event/json_text.hpp"

namespace tupletrail::checks {

inline std::string json_string(std::string_view text) {
  std::string json;
  event::append_quoted(json, text);
  return json;
}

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
