#include "values/scalars.hpp"

#include "text/json_string.hpp"
#include "text/numeric.hpp"
#include "text/time.hpp"

namespace tupletrail {
namespace {

bool write_bool(JsonBuffer& out, Datum value) {
  out.append(DatumGetBool(value) ? "true" : "false");
  return true;
}

bool write_integer(JsonBuffer& out, int64 value) {
  char* const start = out.reserve(MAXINT8LEN);
  out.commit(std::to_chars(start, start + MAXINT8LEN, value).ptr);
  return true;
}

template <typename Float>
bool write_float(JsonBuffer& out, Float value, int (*write_shortest)(Float, char*)) {
  // jsonb, and many other readers, drop the sign of zero.
  if (value == 0 && std::signbit(value)) return false;
  std::array<char, DOUBLE_SHORTEST_DECIMAL_LEN> digits;
  const std::string_view shortest(digits.data(), write_shortest(value, digits.data()));
  if (std::isfinite(value)) {
    out.append(shortest);
  } else {
    out.append_string(shortest);
  }
  return true;
}

bool write_text(JsonBuffer& out, Datum value) {
  out.append_string(detoasted_bytes(value));
  return true;
}

// The JSON alone is twice the value, so the value is not held beside it.
void write_hex_in_slices(JsonBuffer& out, varlena* stored, size_t bytes) {
  constexpr int32 kSliceBytes = 256 * 1024;
  out.expect(2 * bytes);
  for (size_t at = 0; at < bytes && !out.is_too_large(); at += kSliceBytes) {
    CHECK_FOR_INTERRUPTS();
    varlena* slice = detoast_attr_slice(stored, static_cast<int32>(at), kSliceBytes);
    out.append_hex(bytes_of(slice));
    pfree(slice);
  }
}

bool write_bytea(JsonBuffer& out, Datum value) {
  auto* stored = reinterpret_cast<varlena*>(DatumGetPointer(value));
  out.append(R"("\\x)");
  // A compressed value can only be read from its start.
  if (VARATT_IS_EXTERNAL_ONDISK(stored) &&
      toast_datum_size(value) + VARHDRSZ == toast_raw_datum_size(value)) {
    write_hex_in_slices(out, stored, toast_datum_size(value));
  } else {
    out.append_hex(detoasted_bytes(value));
  }
  out.append('"');
  return true;
}

bool write_uuid(JsonBuffer& out, Datum value) {
  out.append('"');
  out.commit(pure::write_uuid(out.reserve(pure::kUuidLength), {DatumGetPointer(value), UUID_LEN}));
  out.append('"');
  return true;
}

template <Oid kType>
bool write_time(JsonBuffer& out, Datum value) {
  out.append('"');
  char* const start = out.reserve(pure::kMaxTimestampLength);
  char* const end = kType == DATEOID ? pure::write_date(start, DatumGetDateADT(value))
                                     : pure::write_timestamp(start, DatumGetTimestamp(value));
  if (end == nullptr) {
    const int utc_offset = 0;
    out.append(JsonEncodeDateTime(nullptr, value, kType, &utc_offset));
  } else {
    out.commit(end);
    if (kType == TIMESTAMPTZOID) out.append("+00:00");
  }
  out.append('"');
  return true;
}

}  // namespace

bool write_numeric(JsonBuffer& out, Datum value) {
  const pure::StoredNumeric number(detoasted_bytes(value));
  // A few stored bytes can stand for 131,072 digits.
  if (!out.is_too_large()) out.commit(number.write_json(out.reserve(number.max_json_length())));
  return true;
}

ScalarWriter scalar_writer_for(Oid base_type) {
  switch (base_type) {
    case BOOLOID:
      return write_bool;
    case INT2OID:
      return [](JsonBuffer& out, Datum value) { return write_integer(out, DatumGetInt16(value)); };
    case INT4OID:
      return [](JsonBuffer& out, Datum value) { return write_integer(out, DatumGetInt32(value)); };
    case INT8OID:
      return [](JsonBuffer& out, Datum value) { return write_integer(out, DatumGetInt64(value)); };
    case FLOAT4OID:
      return [](JsonBuffer& out, Datum value) {
        return write_float(out, DatumGetFloat4(value), float_to_shortest_decimal_bufn);
      };
    case FLOAT8OID:
      return [](JsonBuffer& out, Datum value) {
        return write_float(out, DatumGetFloat8(value), double_to_shortest_decimal_bufn);
      };
    case NUMERICOID:
      return write_numeric;
    case TEXTOID:
    case VARCHAROID:
    case BPCHAROID:
      return write_text;
    case BYTEAOID:
      return write_bytea;
    case UUIDOID:
      return write_uuid;
    case DATEOID:
      return write_time<DATEOID>;
    case TIMESTAMPOID:
      return write_time<TIMESTAMPOID>;
    case TIMESTAMPTZOID:
      return write_time<TIMESTAMPTZOID>;
    default:
      return nullptr;
  }
}

}  // namespace tupletrail
