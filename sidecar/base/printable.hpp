#pragma once

#include <string>
#include <string_view>

namespace tupletrail {

// Replaces whatever could move a terminal's cursor, start a line or reorder text by its JSON
// escape, so JSON without white space keeps its value. Bytes that are not UTF-8 become \ufffd.
std::string printable(std::string_view text);

}  // namespace tupletrail
