#include "collect/stall.hpp"

#include <algorithm>
#include <utility>

namespace tupletrail::collect {
namespace {

// A longer time between two looks went into writing to the store, and not into waiting for Kafka.
constexpr StallWatch::Clock::duration kLongestStep = std::chrono::seconds(1);

}  // namespace

std::optional<kafka::Partition> StallWatch::observe(Clock::time_point now,
                                                    const kafka::Offsets& waiting) {
  const Clock::duration step = std::min(now - std::exchange(observed_at_, now), kLongestStep);
  std::erase_if(standstills_, [&](const auto& entry) {
    const auto found = waiting.find(entry.first);
    return found == waiting.end() || found->second != entry.second.offset;
  });
  for (const auto& [partition, offset] : waiting) {
    const auto [entry, is_new] = standstills_.try_emplace(partition, Standstill{offset});
    if (!is_new && (entry->second.length += step) >= kPatience) {
      return partition;
    }
  }
  return std::nullopt;
}

}  // namespace tupletrail::collect
