#include "forward/formats/debezium.hpp"

#include <fmt/format.h>

#include <iterator>
#include <stdexcept>
#include <utility>

#include "base/json_text.hpp"
#include "base/version.hpp"
#include "event/id.hpp"
#include "event/omission.hpp"
#include "forward/formats/debezium_values.hpp"

namespace tupletrail::formats {
namespace {

using event::Omission;
using event::Row;

struct Envelope {
  char op;
  std::string_view key;
  std::string_view before;
  std::string_view after;
};

// A masked or hashed value is of no type, and Debezium writes a jsonb column in its text form
// anyway.
bool stays_as_it_is(const Row& row, std::string_view name, const ColumnType& type) {
  return json::lists_name(row.notes, R"("masked")", name) ||
         json::lists_name(row.notes, R"("hashed")", name) ||
         (type.base == Base::kJsonb && json::lists_name(row.notes, R"("as_text")", name));
}

void append_row(std::string& out, std::string_view object, const Change& change,
                const Omission* omission) {
  if (object.empty()) {
    out += "null";
    return;
  }
  out += '{';
  std::string_view separator;
  for (json::Members columns(object); const auto column = columns.next();) {
    out.append(std::exchange(separator, ",")).append(column->name) += ':';
    const auto known = change.types.columns.find(column->name);
    const ColumnType type = known == change.types.columns.end() ? ColumnType() : known->second;
    if (omission != nullptr && omission->columns().contains(column->name)) {
      const bool is_hashed = json::lists_name(change.row.notes, R"("hashed")", column->name);
      append_unavailable_value(out, is_hashed ? ColumnType() : type);
    } else if (type.base == Base::kPlain || stays_as_it_is(change.row, column->name, type)) {
      out += column->value();
    } else {
      append_debezium_value(out, column->value(), type);
    }
  }
  out += '}';
}

void append_times(std::string& out, Timestamp time) {
  const std::int64_t microseconds = time.time_since_epoch().count();
  fmt::format_to(std::back_inserter(out), R"("ts_ms":{0},"ts_us":{1},"ts_ns":{1}000)",
                 microseconds / 1000, microseconds);
}

// What the default format has and Debezium's has not.
void append_audit(std::string& out, const Row& row, const Omission* omission) {
  fmt::format_to(std::back_inserter(out), R"({{"id":"{}","seq":{},"at":"{}")",
                 event::id_text(row.at, row.seq).view(), row.seq, time_text(row.at).view());
  const Row& kept = omission != nullptr ? omission->remaining() : row;
  for (const std::string_view fields : {json::inside(kept.notes), json::inside(kept.origin)}) {
    out.append(fields.empty() ? "" : ",").append(fields);
  }
  out += omission != nullptr ? omission->lists() : "";
  out += '}';
}

void append_source(std::string& out, const Change& change, const Omission* omission) {
  const Row& row = change.row;
  static const std::string start =
      R"({"version":"tupletrail-)" + version() + R"(","connector":"postgresql","name":)";
  out += start;
  json::append_quoted(out, change.source);
  append_times(out += ',', change.committed_at.value_or(row.at));
  out += row.op == "snapshot" ? R"(,"snapshot":"true")" : R"(,"snapshot":"false")";
  json::append_quoted(out += R"(,"db":)", change.types.database);
  json::append_quoted(out += R"(,"schema":)", row.schema);
  json::append_quoted(out += R"(,"table":)", row.table);
  fmt::format_to(std::back_inserter(out),
                 R"(,"txId":{0},"lsn":{1},"sequence":"[null,\"{1}\"]","xmin":null,"origin":null,)"
                 R"("origin_lsn":null,"audit":)",
                 row.txid, row.seq);
  append_audit(out, row, omission);
  out += '}';
}

std::string value_of(const Envelope& envelope, const Change& change, const Omission* omission) {
  std::string out = R"({"before":)";
  append_row(out, envelope.before, change, omission);
  append_row(out += R"(,"after":)", envelope.after, change, omission);
  append_source(out += R"(,"source":)", change, omission);
  out.append(R"(,"transaction":null,"op":")").append(1, envelope.op).append(R"(",)");
  append_times(out, change.now);
  out += '}';
  return out;
}

std::string key_of(const Envelope& envelope, const Change& change) {
  std::string key;
  if (envelope.key.size() > event::kMaxKeyBytes) {
    Row keyed = change.row;
    keyed.key = envelope.key;
    key = event::Encoder(change.source).record_key(keyed);
  } else if (!envelope.key.empty()) {
    append_row(key, envelope.key, change, nullptr);
  }
  return key;
}

// Values change their size in the envelope, so how much to leave out is found by trying.
std::string shortened(const Envelope& envelope, const Change& change, std::size_t max_bytes) {
  const Row& row = change.row;
  const std::size_t all =
      row.old_values.size() + row.new_values.size() + row.notes.size() + row.origin.size();
  Row candidates = row;
  candidates.key = candidates.old_key = {};
  for (std::size_t excess = all > max_bytes ? all - max_bytes : 1;;
       excess += (all - excess + 7) / 8) {
    const Omission omission(candidates, excess);
    if (std::string value = value_of(envelope, change, &omission); value.size() <= max_bytes) {
      return value;
    }
    if (excess >= all) {
      throw std::length_error(fmt::format(
          "event {} of table {}.{} does not fit its topic even without its large columns; raise "
          "the topic's max.message.bytes",
          row.seq, row.schema, row.table));
    }
  }
}

bool publish(const Envelope& envelope, const Change& change, std::size_t max_record_bytes,
             const event::Emit& emit) {
  const std::string key_text = key_of(envelope, change);
  const std::string_view key = key_text.empty() ? std::string_view() : key_text;
  const std::size_t max_bytes = max_record_bytes - std::min(key.size(), max_record_bytes);
  const bool may_fit = envelope.before.size() + envelope.after.size() <= 2 * max_bytes;
  const std::string value = may_fit ? value_of(envelope, change, nullptr) : "";
  const bool fits = may_fit && value.size() <= max_bytes;
  if (fits) {
    emit(key, value);
  } else {
    emit(key, shortened(envelope, change, max_bytes));
  }
  if (envelope.op == 'd') {
    emit(key, {});
  }
  return fits;
}

char op_letter(std::string_view op) {
  if (op == "insert") {
    return 'c';
  }
  return op == "snapshot" ? 'r' : op.front();
}

}  // namespace

bool encode_debezium(const Change& change, std::size_t max_record_bytes, const event::Emit& emit) {
  const Row& row = change.row;
  if (row.old_key.empty()) {
    return publish({op_letter(row.op), row.key, row.old_values, row.new_values}, change,
                   max_record_bytes, emit);
  }
  const bool whole =
      publish({'d', row.old_key, row.old_values, {}}, change, max_record_bytes, emit);
  return publish({'c', row.key, {}, row.new_values}, change, max_record_bytes, emit) && whole;
}

}  // namespace tupletrail::formats
