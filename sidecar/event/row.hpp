// A row of audit.outbox, as pgoutput and COPY both deliver it.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/time.hpp"

namespace tupletrail::event {

// The columns that are read, in the table's order. sql/outbox/forwarder.sql publishes the same
// ones.
inline constexpr auto kColumns = std::to_array<std::string_view>(
    {"seq", "at", "txid", "tx_at", "table_id", "op", "schema_name", "table_name", "key", "old_key",
     "old_values", "new_values", "notes", "origin"});

// Those columns in binary form. NULL is empty.
using Fields = std::array<std::string_view, kColumns.size()>;

// The views point into the message that the row came in.
struct Row {
  std::int64_t seq = 0;
  Timestamp at;
  std::int64_t txid = 0;
  Timestamp tx_at;
  std::int64_t table_id = 0;
  std::string_view op;  // insert, update, ...
  std::string_view schema;
  std::string_view table;
  // From here on: the text of a JSON object, or empty.
  std::string_view key;
  std::string_view old_key;
  std::string_view old_values;
  std::string_view new_values;
  std::string_view notes;
  std::string_view origin;

  // It tells of a table's definition or of the trail itself, and not of rows.
  [[nodiscard]] bool is_about_trail() const { return op == "schema" || is_for_every_copy(); }
  // No rule drops or routes it.
  [[nodiscard]] bool is_for_every_copy() const { return op == "admin" || op == "erase"; }
};

// Throws MalformedData.
Row decode_row(const Fields& fields);

std::int64_t decode_bigint(std::string_view field);

}  // namespace tupletrail::event
