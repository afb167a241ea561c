#pragma once

#include "server.hpp"

namespace tupletrail {

inline std::string_view string_of(const JsonbValue& value) {
  return {value.val.string.val, static_cast<size_t>(value.val.string.len)};
}

// nullptr if there is no such member, or no object.
inline JsonbValue* member_of(JsonbContainer* object, std::string_view name) {
  if (object == nullptr || !JsonContainerIsObject(object)) return nullptr;
  return getKeyJsonValueFromContainer(object, name.data(), static_cast<int>(name.size()), nullptr);
}

// Calls visit(name, value) for each member of an object.
template <typename Visitor>
void for_each_member(JsonbContainer* object, Visitor visit) {
  if (!JsonContainerIsObject(object)) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("a JSON object is needed"));
  }
  JsonbIterator* iterator = JsonbIteratorInit(object);
  JsonbValue name;
  JsonbValue value;
  JsonbIteratorNext(&iterator, &name, true);
  while (JsonbIteratorNext(&iterator, &name, true) == WJB_KEY) {
    JsonbIteratorNext(&iterator, &value, true);
    visit(name, value);
  }
}

[[noreturn]] inline void refuse_patch() {
  ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("malformed patch"));
}

struct PatchEntry {
  JsonbValue* value;
  bool is_text;
};

inline PatchEntry read_patch_entry(const JsonbValue& entry) {
  JsonbContainer* parts = entry.type == jbvBinary ? entry.val.binary.data : nullptr;
  if (parts == nullptr || !JsonContainerIsArray(parts) || JsonContainerSize(parts) == 0) {
    refuse_patch();
  }
  return {getIthJsonbValueFromContainer(parts, 0), JsonContainerSize(parts) > 1};
}

}  // namespace tupletrail
