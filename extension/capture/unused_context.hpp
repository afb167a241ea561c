#pragma once

#include "server.hpp"

// Warns of an audit.set_context that is a transaction of its own, and so names nobody.
namespace tupletrail {

void init_unused_context();

// To be called when audit.actor or audit.context is given a value.
void note_context(const char* value);

}  // namespace tupletrail
