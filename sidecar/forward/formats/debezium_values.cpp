#include "forward/formats/debezium_values.hpp"

#include <utility>

#include "base/json_text.hpp"
#include "base/quantity.hpp"
#include "forward/formats/debezium_numbers.hpp"
#include "forward/formats/debezium_times.hpp"

namespace tupletrail::formats {
namespace {

constexpr int kMaxDimensions = 6;  // PostgreSQL's limit

// As a string, with the spaces that PostgreSQL prints.
std::string jsonb_text(std::string_view json) {
  std::string spaced;
  bool in_string = false;
  bool escaped = false;
  for (const char letter : json) {
    spaced += letter;
    if (!in_string && (letter == ',' || letter == ':')) {
      spaced += ' ';
    }
    in_string = in_string != (letter == '"' && !escaped);
    escaped = letter == '\\' && !escaped;
  }
  return json::quoted(spaced);
}

Converted convert(std::string_view json, const ColumnType& type) {
  const std::string_view text = json.starts_with('"') ? json::inside(json) : json;
  switch (type.base) {
    case Base::kPlain:
      break;
    case Base::kFloat:
      return floating(text);
    case Base::kOid:
      return parse_integer(text) ? Converted(text) : std::nullopt;
    case Base::kNumeric:
      return decimal(text, type.modifier);
    case Base::kMoney:
      return money(text);
    case Base::kBytea:
      return bytea(text);
    case Base::kBit:
      return bits(text, type.modifier);
    case Base::kJsonb:
      return jsonb_text(json);
    case Base::kPoint:
      return point(text);
    case Base::kDate:
      return date(text);
    case Base::kTime:
      return time_of_day(text, type.modifier);
    case Base::kTimeTz:
      return zoned_time(text);
    case Base::kTimestamp:
      return timestamp(text, type.modifier);
    case Base::kTimestampTz:
      return zoned_timestamp(text);
    case Base::kInterval:
      return interval(text);
  }
  return std::nullopt;
}

void append_nested(std::string& out, std::string_view json, const ColumnType& type,
                   int dimensions) {
  if (dimensions > 0 && json.starts_with('[')) {
    out += '[';
    std::string_view separator;
    for (json::Items items(json); const auto item = items.next();) {
      append_nested(out += std::exchange(separator, ","), *item, type, dimensions - 1);
    }
    out += ']';
  } else if (const Converted converted = json == "null" ? std::nullopt : convert(json, type)) {
    out += *converted;
  } else {
    out += json;
  }
}

}  // namespace

void append_debezium_value(std::string& out, std::string_view json, const ColumnType& type) {
  const int dimensions = type.base == Base::kJsonb ? 1 : kMaxDimensions;
  append_nested(out, json, type, type.is_array && type.base != Base::kPlain ? dimensions : 0);
}

void append_unavailable_value(std::string& out, const ColumnType& type) {
  constexpr std::string_view kPlaceholder = R"("__debezium_unavailable_value")";
  out += type.is_array ? "[" : "";
  out += type.base == Base::kBytea ? base64(json::inside(kPlaceholder)) : std::string(kPlaceholder);
  out += type.is_array ? "]" : "";
}

}  // namespace tupletrail::formats
