#pragma once

#include "server.hpp"

namespace tupletrail {

void init_truncates();

// Notes, from its BEFORE trigger, that the table or partition is about to be emptied.
void expect_truncate(Relation table);

}  // namespace tupletrail
