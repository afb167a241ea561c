#include "event/row.hpp"

#include <fmt/core.h>

#include "event/wire.hpp"

namespace tupletrail::event {
namespace {

std::string_view decode_op(std::string_view field) {
  switch (field.size() == 1 ? field.front() : '\0') {
    case 'i':
      return "insert";
    case 'u':
      return "update";
    case 'd':
      return "delete";
    case 't':
      return "truncate";
    case 'r':
      return "snapshot";
    case 's':
      return "schema";
    case 'a':
      return "admin";
    case 'e':
      return "erase";
    default:
      throw MalformedData("an outbox row has an op that this version of tupletrail does not know");
  }
}

std::string_view decode_object(std::string_view field) {
  if (!field.empty() && !(field.starts_with('{') && field.ends_with('}'))) {
    throw MalformedData("an outbox row holds text that is not a JSON object");
  }
  return field;
}

}  // namespace

std::int64_t decode_bigint(std::string_view field) {
  if (field.size() != sizeof(std::int64_t)) {
    throw MalformedData(fmt::format("PostgreSQL sent {} bytes for a bigint", field.size()));
  }
  return WireReader(field).integer<std::int64_t>();
}

Row decode_row(const Fields& fields) {
  const auto& [seq, at, txid, tx_at, table_id, op, schema, table, key, old_key, old_values,
               new_values, notes, origin] = fields;
  return {.seq = decode_bigint(seq),
          .at = from_postgres_time(decode_bigint(at)),
          .txid = decode_bigint(txid),
          .tx_at = from_postgres_time(decode_bigint(tx_at)),
          .table_id = decode_bigint(table_id),
          .op = decode_op(op),
          .schema = schema,
          .table = table,
          .key = decode_object(key),
          .old_key = decode_object(old_key),
          .old_values = decode_object(old_values),
          .new_values = decode_object(new_values),
          .notes = decode_object(notes),
          .origin = decode_object(origin)};
}

}  // namespace tupletrail::event
