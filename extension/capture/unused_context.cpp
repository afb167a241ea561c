#include "capture/unused_context.hpp"

namespace tupletrail {
namespace {

bool is_context_on_its_own = false;

// Only the commit can tell: the same statement, or the next one in a pipeline, may still write.
void warn_of_unused_context(XactEvent event, void* /*unused*/) {
  if (std::exchange(is_context_on_its_own, false) && event == XACT_EVENT_PRE_COMMIT &&
      !TransactionIdIsValid(GetTopTransactionIdIfAny())) {
    ereport(WARNING, errcode(ERRCODE_NO_ACTIVE_SQL_TRANSACTION),
            errmsg("audit.set_context has no effect outside a transaction block"),
            errhint("Call it between BEGIN and the writes, or name the actor in a comment; see "
                    "actor_from of audit.configure."));
  }
}

}  // namespace

void init_unused_context() {
  RegisterXactCallback(warn_of_unused_context, nullptr);
}

// A function that sets the context and then finds nothing to write is no mistake, so the client
// must have made the call itself.
void note_context(const char* value) {
  if (value == nullptr || *value == '\0' || !IsTransactionState() || IsTransactionBlock()) return;
  is_context_on_its_own |= ActivePortal != nullptr && ActivePortal->commandTag == CMDTAG_SELECT &&
                           debug_query_string != nullptr &&
                           strcasestr(debug_query_string, "set_context") != nullptr;
}

}  // namespace tupletrail
