// The numbers of config/event.proto.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace tupletrail::event::proto {

enum class Kind : std::uint8_t { kInteger, kBoolean, kText, kTexts, kTime, kRow, kValue };

struct Field {
  std::string_view name;
  Kind kind;
};

// Those of Event, numbered from 1.
inline constexpr auto kFields = std::to_array<Field>({
    {"v", Kind::kInteger},
    {"id", Kind::kText},
    {"source", Kind::kText},
    {"seq", Kind::kInteger},
    {"at", Kind::kTime},
    {"txid", Kind::kInteger},
    {"tx_at", Kind::kTime},
    {"committed_at", Kind::kTime},
    {"schema", Kind::kText},
    {"table", Kind::kText},
    {"table_id", Kind::kInteger},
    {"op", Kind::kText},
    {"key", Kind::kRow},
    {"old_key", Kind::kRow},
    {"old", Kind::kRow},
    {"new", Kind::kRow},
    {"masked", Kind::kTexts},
    {"as_text", Kind::kTexts},
    {"login", Kind::kText},
    {"role", Kind::kText},
    {"actor", Kind::kText},
    {"context", Kind::kValue},
    {"application", Kind::kText},
    {"client", Kind::kText},
    {"statement", Kind::kText},
    {"fingerprint", Kind::kText},
    {"omitted", Kind::kTexts},
    {"omitted_fields", Kind::kTexts},
    {"part", Kind::kInteger},
    {"parts", Kind::kInteger},
    {"data", Kind::kText},
    {"forwarder", Kind::kText},
    {"reason", Kind::kText},
    {"watermark", Kind::kInteger},
    {"diverged", Kind::kBoolean},
    {"system_id", Kind::kText},
    {"timeline", Kind::kInteger},
    {"", Kind::kValue},  // kOther
    {"tupletrail", Kind::kInteger},
    {"tags", Kind::kRow},
    {"old_tags", Kind::kRow},
    {"hashed", Kind::kTexts},
    {"masked_json", Kind::kTexts},
});
inline constexpr std::uint32_t kOther = 38;

constexpr std::uint32_t number_of(std::string_view name) {
  for (std::uint32_t index = 0; index < kFields.size(); ++index) {
    if (kFields[index].name == name) {
      return index + 1;
    }
  }
  return kOther;
}

consteval std::uint32_t field(std::string_view name) {
  return number_of(name);
}

enum RowField : std::uint8_t { kColumns = 1 };
enum EntryField : std::uint8_t { kEntryName = 1, kEntryValue };
enum TimeField : std::uint8_t { kSeconds = 1, kNanos };
enum ValueField : std::uint8_t { kNull = 1, kBoolean, kInteger, kDecimal, kText, kJson };

}  // namespace tupletrail::event::proto
