#include "text/row_locator.hpp"

#include <algorithm>
#include <charconv>

#include "text/pure.hpp"

namespace tupletrail::pure {
namespace {

// JSON escapes control characters, so no value holds this one.
constexpr char kSeparator = '\x01';

// The length of the member name or value at the start of `json`.
size_t item_length(std::string_view json) {
  int depth = 0;
  bool in_string = false;
  for (size_t at = 0; at < json.size(); ++at) {
    const char byte = json[at];
    if (in_string) {
      if (byte == '\\') ++at;
      in_string = byte != '"';
    } else if (byte == '"') {
      in_string = true;
    } else if (depth == 0 && (byte == ',' || byte == ':' || byte == '}')) {
      return at;
    } else if (byte == '[' || byte == '{') {
      ++depth;
    } else if (byte == ']' || byte == '}') {
      --depth;
    }
  }
  return json.size();
}

std::string_view take_item(std::string_view& json) {
  const std::string_view item = json.substr(0, item_length(json));
  json.remove_prefix(std::min(item.size() + 1, json.size()));
  return item;
}

std::string_view without_decoration(std::string_view value) {
  if (value.size() >= 2 && value.front() == '"') return value.substr(1, value.size() - 2);
  const bool is_decimal = value.find('.') != std::string_view::npos &&
                          value.find_first_not_of("-.0123456789") == std::string_view::npos;
  if (!is_decimal) return value;
  value = value.substr(0, value.find_last_not_of('0') + 1);
  return value.back() == '.' ? value.substr(0, value.size() - 1) : value;
}

constexpr uint64_t scramble(uint64_t value) {
  constexpr uint64_t kOddMultiplier = 0x9E3779B97F4A7C15;
  value = (value ^ (value >> 32)) * kOddMultiplier;
  value = (value ^ (value >> 29)) * kOddMultiplier;
  return value ^ (value >> 32);
}

uint64_t fnv1a(std::string_view bytes) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
  return hash;
}

}  // namespace

char* write_key_identity(char* out, std::string_view key) {
  if (!key.empty()) key.remove_prefix(1);
  while (take_item(key), !key.empty()) {
    const std::string_view value = without_decoration(take_item(key));
    out = std::copy(value.begin(), value.end(), out);
    if (!key.empty()) *out++ = kSeparator;
  }
  return out;
}

int64_t row_locator(int64_t table_id, std::string_view key_identity) {
  // In a key such as (tenant, number), the last column is the one that counts up.
  const size_t last_start = key_identity.rfind(kSeparator) + 1;
  const char* const end = key_identity.data() + key_identity.size();
  int64_t number = 0;
  const auto parsed = std::from_chars(key_identity.data() + last_start, end, number);
  if (parsed.ec == std::errc{} && parsed.ptr == end) {
    key_identity = key_identity.substr(0, last_start);
  } else {
    number = 0;
  }
  const uint64_t base = scramble(scramble(static_cast<uint64_t>(table_id)) ^ fnv1a(key_identity));
  return static_cast<int64_t>(base + static_cast<uint64_t>(number));
}

size_t write_tag_locators(std::span<int64_t, 2 * kMaxTags> out, std::string_view notes) {
  size_t count = 0;
  const auto add = [&](std::string_view tags) {
    if (!tags.empty()) tags.remove_prefix(1);
    while (!tags.empty() && count < out.size()) {
      const uint64_t name = scramble(fnv1a(take_item(tags)));
      std::string_view value = take_item(tags);
      if (value == "null") continue;
      if (value.size() >= 2 && value.front() == '"') value = value.substr(1, value.size() - 2);
      out[count++] = static_cast<int64_t>(scramble(name ^ fnv1a(value)));
    }
  };
  if (!notes.starts_with(kTaggedNotes)) return 0;
  notes.remove_prefix(kTaggedNotes.size());
  add(take_item(notes));
  if (notes.starts_with(kOldTagsLabel)) {
    notes.remove_prefix(kOldTagsLabel.size());
    add(take_item(notes));
  }
  return count;
}

}  // namespace tupletrail::pure
