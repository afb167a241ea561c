#pragma once

#include "server.hpp"

namespace tupletrail {

// The columns of audit.outbox, as sql/outbox/outbox.sql declares them.
enum OutboxColumn : int {
  kSeq,
  kAt,
  kTxid,
  kTxAt,
  kTableId,
  kRowLocator,
  kOldRowLocator,
  kSegment,
  kOp,
  kSchemaName,
  kTableName,
  kKey,
  kOldKey,
  kOldValues,
  kNewValues,
  kNotes,
  kOrigin,
  kOutboxColumns
};

constexpr Oid outbox_column_type(int column) {
  if (column >= kSchemaName) return TEXTOID;
  if (column == kAt || column == kTxAt) return TIMESTAMPTZOID;
  if (column == kSegment) return INT4OID;
  return column == kOp ? CHAROID : INT8OID;
}

enum class Op : char {
  kInsert = 'i',
  kUpdate = 'u',
  kDelete = 'd',
  kTruncate = 't',
  kSnapshot = 'r',
  kSchema = 's',
  kAdmin = 'a',
};

// An outbox row, but for what is only settled when it is written: seq, transaction and segment.
struct Event {
  Op op;
  TimestampTz at;
  int64 table_id;
  std::optional<int64> row_locator;
  std::optional<int64> old_row_locator;
  std::array<const text*, kOutboxColumns - kSchemaName> texts;  // nullptr is NULL
  // Then old and new values are allocations of their own, and writing the event may free them.
  bool has_large_values = false;

  const text*& operator[](OutboxColumn column) { return texts[column - kSchemaName]; }
};

}  // namespace tupletrail
