#pragma once

#include "capture/origin.hpp"

namespace tupletrail {

inline void check_required_actor(const TablePlan& plan) {
  if (!plan.requires_actor || has_actor()) [[likely]]
    return;
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("cannot change table %s without an actor", qualified_name(plan.root)),
          errdetail("It is audited with require_actor."),
          errhint("Call audit.set_context in the same transaction, or supply one of the sources "
                  "in actor_from."));
}

}  // namespace tupletrail
