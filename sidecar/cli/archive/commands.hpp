// `tupletrail archive verify` and `restore`. Both need config.archive, and return the exit code.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "cli/config.hpp"

namespace tupletrail::archive {

int run_verify(const Config& config, bool json);

struct RestoreOptions {
  std::string since;
  std::optional<std::string> until;
  std::chrono::milliseconds keep = std::chrono::days(7);
};

int run_restore(const Config& config, const RestoreOptions& options);

}  // namespace tupletrail::archive
