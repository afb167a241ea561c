#include "query/position.hpp"

#include <fmt/core.h>

#include "base/quantity.hpp"
#include "base/text.hpp"
#include "clients/http/refusal.hpp"

namespace tupletrail::query {
namespace {

constexpr std::string_view kVersion = "1";
constexpr std::int64_t kYear10000 = 253402300800000000;

bool is_uuid(std::string text) {
  for (char& letter : text) {
    letter = (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'f') ? '0' : letter;
  }
  return text == "00000000-0000-0000-0000-000000000000";
}

std::optional<std::string> from_hex(std::string_view digits) {
  if (digits.size() % 2 != 0 || digits.find_first_not_of("0123456789abcdef") != std::string::npos) {
    return std::nullopt;
  }
  std::string bytes;
  for (std::size_t at = 0; at < digits.size(); at += 2) {
    bytes += static_cast<char>(std::stoi(std::string(digits.substr(at, 2)), nullptr, 16));
  }
  return bytes;
}

}  // namespace

std::string to_text(Timestamp time) {
  return std::string(time_text(time).view());
}

std::int64_t seq_of(const Position& position) {
  constexpr std::uint64_t kSeqBits = (std::uint64_t{1} << 62U) - 1;
  const std::string digits = position.id.substr(19, 4) + position.id.substr(24);
  return static_cast<std::int64_t>(std::stoull(digits, nullptr, 16) & kSeqBits);
}

std::string to_cursor(const Position& position) {
  std::string cursor =
      fmt::format("{}.{}.{}", kVersion, position.at.time_since_epoch().count(), position.id);
  cursor += position.source.empty() ? "" : ".";
  for (const unsigned char byte : position.source) {
    cursor += fmt::format("{:02x}", byte);
  }
  return cursor;
}

Position parse_cursor(std::string_view cursor) {
  const std::vector<std::string> parts = split(cursor, ".");
  if ((parts.size() == 3 || parts.size() == 4) && parts[0] == kVersion && is_uuid(parts[2])) {
    const auto at = parse_integer(parts[1]);
    const auto source = from_hex(parts.size() == 4 ? parts[3] : "");
    if (at && *at >= 0 && *at < kYear10000 && source) {
      return {from_unix_microseconds(*at), parts[2], *source};
    }
  }
  throw http::bad_request(R"(cursor: expected the "next" of an earlier page)");
}

}  // namespace tupletrail::query
