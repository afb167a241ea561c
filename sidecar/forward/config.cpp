#include "forward/config.hpp"

#include <algorithm>

#include "base/quantity.hpp"
#include "base/text.hpp"

namespace tupletrail {
namespace {

constexpr std::string_view kSlotLetters = "abcdefghijklmnopqrstuvwxyz0123456789_";

std::string forwarder_name(const Value& value) {
  constexpr std::string_view kWhat =
      "a name of up to 52 lower-case letters, digits and underscores";
  std::string name = value.text(kWhat);
  if (!is_made_of(name, kSlotLetters, kLongestSourceName)) {
    value.expected(kWhat);
  }
  return name;
}

std::optional<std::int64_t> wal_limit(const Value& value) {
  constexpr std::string_view kWhat = "a size of at least 16MB, such as 10GB, or unlimited";
  const std::string text = value.text(kWhat);
  const std::optional<std::int64_t> size = parse_size(text);
  if (size < parse_size("16MB") && lower_case(text) != "unlimited") {
    value.expected(kWhat);
  }
  return size;
}

}  // namespace

ConfigKeys forwarder_keys(ForwarderConfig& forwarder) {
  return {{"forwarder.name", [&](const Value& v) { forwarder.name = forwarder_name(v); }},
          {"forwarder.maintain_every",
           [&](const Value& v) { forwarder.maintain_every = v.duration("100ms", "7d"); }},
          {"forwarder.max_retained_wal",
           [&](const Value& v) { forwarder.max_retained_wal_bytes = wal_limit(v); }}};
}

std::string default_forwarder_name(const std::string& source_name) {
  std::string name = lower_case(source_name);
  std::ranges::replace_if(
      name, [](char letter) { return letter == '.' || letter == '-'; }, '_');
  return name;
}

}  // namespace tupletrail
