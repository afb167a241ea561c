// From a key as somebody typed it to the keys that events hold.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tupletrail::query {

struct KeyColumn {
  std::string name;
  std::string type;  // empty if unknown
};

// One form that a table's key has had. Renaming or retyping its columns does not make a new
// version.
struct KeyDefinition {
  std::string source;
  std::int64_t table_id = 0;
  int version = 0;
  std::vector<KeyColumn> columns;
};

struct Key {
  std::int64_t table_id = 0;
  std::string json;
  std::vector<std::string> values;  // as JSON, in the key's order
};

// `typed` is a JSON object, or the value of a key of one column. The result has that key in each
// form of its version. `definitions` lists each table's together, the latest first. Throws a
// Refusal.
std::vector<Key> spell_key(std::string_view typed, std::span<const KeyDefinition> definitions);

bool is_key_object(std::string_view typed);

}  // namespace tupletrail::query
