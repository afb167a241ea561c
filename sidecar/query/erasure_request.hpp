// What someone asks to have erased or held, before a scope is made of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "event/tags.hpp"

namespace tupletrail::query {

// An empty text is not given.
struct ErasureRequest {
  std::string table;
  std::string key;
  event::Tags tags;
  std::vector<std::string> columns;
  std::string actor;
  std::optional<Timestamp> since;
  std::optional<Timestamp> until;
  std::string reason;
};

struct ErasedCount {
  std::string table;
  std::int64_t events = 0;
  std::int64_t held = 0;
};

struct ErasureResult {
  std::optional<std::string> id;  // unless it was a dry run
  std::vector<ErasedCount> counts;
};

}  // namespace tupletrail::query
