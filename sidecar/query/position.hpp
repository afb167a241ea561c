// An event's place in a list, and the cursor that carries it to the next request.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/time.hpp"

namespace tupletrail::query {

struct Position {
  Timestamp at;
  std::string id;
  // Two sources may give events the same time and id. Empty stands for all of those.
  std::string source = {};

  auto operator<=>(const Position&) const = default;
  [[nodiscard]] bool covers(const Position& other) const {
    return at == other.at && id == other.id && (source.empty() || source == other.source);
  }
};

std::string to_text(Timestamp time);

// The seq that the id of a captured event ends in.
std::int64_t seq_of(const Position& position);

std::string to_cursor(const Position& position);
// Throws a Refusal.
Position parse_cursor(std::string_view cursor);

}  // namespace tupletrail::query
