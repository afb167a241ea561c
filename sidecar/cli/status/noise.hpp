// `tupletrail status --noise`.
#pragma once

#include <chrono>
#include <cstdint>

#include "cli/config.hpp"

namespace tupletrail {

struct NoiseOptions {
  std::chrono::milliseconds since = std::chrono::days(1);
  std::int64_t limit = 1'000'000;  // of the newest seq numbers
};

// Prints the largest sources of recent events, and what the configuration's rules make of them.
int run_noise(const Config& config, const NoiseOptions& options, bool json);

}  // namespace tupletrail
