#pragma once

#include "server.hpp"

namespace tupletrail {

// The function of every trigger that tupletrail puts on a table.
inline Oid capture_trigger_function() {
  return function_oid(kInternalSchema, "capture_trigger");
}

inline std::span<const Trigger> triggers_of(Relation table) {
  if (table->trigdesc == nullptr) return {};
  return {table->trigdesc->triggers, static_cast<size_t>(table->trigdesc->numtriggers)};
}

}  // namespace tupletrail
