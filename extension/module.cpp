// What happens when a backend loads the library, which it does on first use.

#include "server.hpp"

#include "capture/direct_call.hpp"
#include "capture/origin.hpp"
#include "capture/plan.hpp"
#include "capture/truncate.hpp"
#include "outbox/batch.hpp"
#include "outbox/segment.hpp"

extern "C" {
PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);  // NOLINT(bugprone-reserved-identifier): the server's name

void _PG_init(void) {  // NOLINT(bugprone-reserved-identifier)
  tupletrail::init_origin();
  tupletrail::init_plans();
  tupletrail::init_segments();
  tupletrail::init_batches();
  tupletrail::init_truncates();
  tupletrail::init_direct_calls();
}
}
