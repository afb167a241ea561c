#pragma once

#include <string>
#include <string_view>

#include "base/json_text.hpp"

namespace tupletrail::event {

inline std::string json_string(std::string_view text) {
  std::string json;
  append_quoted(json, text);
  return json;
}

}  // namespace tupletrail::event
