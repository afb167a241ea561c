#pragma once

#include "server.hpp"

namespace tupletrail {

struct TypedDatum {
  Oid type;
  Datum value;
};

// Calls a function of audit_internal with its owner's rights and a safe search_path.
void call_as_extension_owner(const char* name, std::initializer_list<TypedDatum> arguments);

// Until AtEOXact_GUC() ends the nesting level, or the transaction aborts.
inline void set_for_this_call(const char* name, const char* value) {
  set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

}  // namespace tupletrail
