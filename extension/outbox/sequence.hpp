#pragma once

#include "server.hpp"

namespace tupletrail {

// Takes `count` numbers from the sequence and returns the first. nextval() will not do: it would
// make the application's lastval() return our number, and it costs a page lock for each.
int64 draw_seqs(Oid sequence, int64 count);

}  // namespace tupletrail
