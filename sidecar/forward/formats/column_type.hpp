// What Debezium's way of writing a value depends on.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace tupletrail::formats {

enum class Base : std::uint8_t {
  kPlain,  // written as in the default format
  kFloat,
  kOid,
  kNumeric,
  kMoney,
  kBytea,
  kBit,
  kJsonb,
  kPoint,
  kDate,
  kTime,
  kTimeTz,
  kTimestamp,
  kTimestampTz,
  kInterval,
};

struct ColumnType {
  Base base = Base::kPlain;
  // The last number in parentheses: a numeric's scale, a time's precision, a bit string's length.
  std::optional<int> modifier = std::nullopt;
  bool is_array = false;
};

// Reads what format_type() writes.
ColumnType parse_column_type(std::string_view text);

struct TableTypes {
  std::string database;
  std::map<std::string, ColumnType, std::less<>> columns;  // by name, as a JSON string
};

}  // namespace tupletrail::formats
