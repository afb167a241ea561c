#pragma once

#include <cstddef>
#include <string_view>

namespace tupletrail::pure {

// What a JSON text would take as jsonb, found without building it.
struct JsonbSize {
  size_t bytes;          // without the length header, and if no member's name is repeated
  size_t most_elements;  // of any one array
  size_t most_members;   // of any one object
};

// `json` is an object or array as capture writes it: no white space, and \u only for ASCII. For an
// object whose members are not in jsonb's order, `bytes` counts the most padding that there can be.
JsonbSize jsonb_size(std::string_view json);

// Whether the server can convert the text to jsonb.
bool fits_in_jsonb(std::string_view json);

}  // namespace tupletrail::pure
