#include "text/json_string.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "text/pure.hpp"

namespace tupletrail::pure {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdef";

constexpr uint64_t in_each_byte(unsigned char byte) {
  return 0x0101010101010101ULL * byte;
}

// Tests eight bytes at once: subtracting borrows into a byte's top bit only where it is too small.
constexpr bool has_byte_below(uint64_t word, unsigned char limit) {
  return ((word - in_each_byte(limit)) & ~word & in_each_byte(0x80)) != 0;
}

constexpr bool needs_escape(uint64_t word) {
  return has_byte_below(word, ' ') || has_byte_below(word ^ in_each_byte('"'), 1) ||
         has_byte_below(word ^ in_each_byte('\\'), 1);
}

char* write_escape(char* out, char byte) {
  constexpr std::string_view kRaw = "\"\\\b\f\n\r\t";
  constexpr std::string_view kEscaped = "\"\\bfnrt";
  *out++ = '\\';
  if (const size_t known = kRaw.find(byte); known != std::string_view::npos) {
    *out++ = kEscaped[known];
    return out;
  }
  return write_hex(std::copy_n("u00", 3, out), {&byte, 1});
}

inline char* write_escaped_byte(char* out, char byte) {
  if (static_cast<unsigned char>(byte) < ' ' || byte == '"' || byte == '\\') [[unlikely]] {
    return write_escape(out, byte);
  }
  *out = byte;
  return out + 1;
}

}  // namespace

char* write_escaped(char* out, std::string_view text) {
  uint64_t word = 0;
  while (text.size() >= sizeof word) {
    std::memcpy(&word, text.data(), sizeof word);
    if (needs_escape(word)) {
      for (const char byte : text.substr(0, sizeof word)) out = write_escaped_byte(out, byte);
    } else {
      std::memcpy(out, &word, sizeof word);
      out += sizeof word;
    }
    text.remove_prefix(sizeof word);
  }
  for (const char byte : text) out = write_escaped_byte(out, byte);
  return out;
}

char* write_hex(char* out, std::string_view bytes) {
  for (const char byte : bytes) {
    *out++ = kHexDigits[static_cast<unsigned char>(byte) >> 4];
    *out++ = kHexDigits[static_cast<unsigned char>(byte) & 0xF];
  }
  return out;
}

char* write_uuid(char* out, std::string_view sixteen_bytes) {
  for (const size_t group : {4, 2, 2, 2}) {
    out = write_hex(out, sixteen_bytes.substr(0, group));
    *out++ = '-';
    sixteen_bytes.remove_prefix(group);
  }
  return write_hex(out, sixteen_bytes);
}

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char byte) { return (byte & 0x80) == 0; });
}

}  // namespace tupletrail::pure
