#include "event/id.hpp"

#include <fmt/core.h>

#include <charconv>

namespace tupletrail::event {
namespace {

bool starts_group(std::size_t byte) {
  return byte == 4 || byte == 6 || byte == 8 || byte == 10;
}

}  // namespace

FixedText<36> id_text(Timestamp at, std::int64_t seq) {
  const auto microseconds = static_cast<std::uint64_t>(at.time_since_epoch().count());
  const std::uint64_t milliseconds = microseconds / 1000;
  const auto low = static_cast<std::uint64_t>(seq);
  FixedText<36> text{};
  char* out = text.letters.data();
  out = put_field<16, 8>(out, milliseconds >> 16U, '-');
  out = put_field<16, 4>(out, milliseconds, '-');
  out = put_field<16, 4>(out, 0x7000U | microseconds % 1000, '-');
  out = put_field<16, 4>(out, 0x8000U | (low >> 48U & 0x3fffU), '-');
  put_digits<16, 12>(out, low);
  return text;
}

std::optional<Uuid> parse_uuid(std::string_view text) {
  if (text.size() != 36) {
    return std::nullopt;
  }
  Uuid id{};
  const char* at = text.data();
  for (std::size_t byte = 0; byte < id.size(); ++byte, at += 2) {
    unsigned char value = 0;
    if ((starts_group(byte) && *at++ != '-') ||
        std::from_chars(at, at + 2, value, 16).ptr != at + 2) {
      return std::nullopt;
    }
    id[byte] = static_cast<char>(value);
  }
  return id;
}

std::string uuid_text(const Uuid& id) {
  std::string text;
  for (std::size_t byte = 0; byte < id.size(); ++byte) {
    text += fmt::format("{}{:02x}", starts_group(byte) ? "-" : "",
                        static_cast<unsigned char>(id[byte]));
  }
  return text;
}

bool spells_time(const Uuid& id, Timestamp time) {
  std::uint64_t start = 0;
  for (std::size_t byte = 0; byte < 8; ++byte) {
    start = start << 8U | static_cast<unsigned char>(id[byte]);
  }
  const auto microseconds = static_cast<std::uint64_t>(time.time_since_epoch().count());
  return start == (microseconds / 1000 << 16U | 0x7000U | microseconds % 1000);
}

}  // namespace tupletrail::event
