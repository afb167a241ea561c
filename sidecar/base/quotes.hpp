#pragma once

#include <string>
#include <string_view>

namespace tupletrail {

// As both SQL quotes a name and CSV a cell: a quote inside is doubled.
inline std::string in_quotes(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    quoted.append(letter == '"' ? 2 : 1, letter);
  }
  return quoted + '"';
}

}  // namespace tupletrail
