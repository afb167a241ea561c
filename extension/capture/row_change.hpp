#pragma once

#include "capture/plan.hpp"
#include "outbox/row.hpp"

namespace tupletrail {

// One version of a row. Its values may be compressed or out of line.
struct RowVersion {
  Datum* values;
  bool* nulls;
};

// The event for a change of one row, or none if no recorded column changed. An insert has no
// `before`, and a delete no `after`. Allocates in the current memory context.
std::optional<Event> describe_change(const TablePlan& plan, const RowVersion* before,
                                     const RowVersion* after);

// `key` is the outbox's JSON.
std::string_view key_identity(std::string_view key);

}  // namespace tupletrail
