#pragma once

#include "values/value_writer.hpp"

namespace tupletrail {

struct RecordedColumn {
  int index;  // in the tuple
  int16 length;
  bool by_value;
  bool is_masked;
  std::string_view label;  // "name":
  ValueWriter* writer;
};

// How the rows of one table or partition are recorded.
struct TablePlan {
  Oid root;  // the audited table
  int64 table_id;
  const text* schema_name;
  const text* table_name;
  bool records_whole_rows;
  bool records_statement;
  bool lacks_own_triggers;  // a partition with only what was cloned from its parent
  List* plain_triggers;     // whose WHEN clause is nothing but the call of audit.capture
  std::span<RecordedColumn> columns;
  std::span<const RecordedColumn*> key;
};

void init_plans();

// Fails for a table that is not audited. The result holds until the next call.
const TablePlan& plan_for(Relation table);

// nullptr unless this session has a plan that still holds.
const TablePlan* cached_plan(Oid relid);

bool is_audited(Relation table);

}  // namespace tupletrail
