// `tupletrail archive verify`, `restore` and `adopt`. All need config.archive, and return the exit
// code.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "cli/config.hpp"
#include "clients/postgres/connection.hpp"

namespace tupletrail::archive {

int run_verify(const Config& config, bool json);

struct RestoreOptions {
  std::string since;
  std::optional<std::string> until;
  std::chrono::milliseconds keep = std::chrono::days(7);
};

int run_restore(const Config& config, const RestoreOptions& options);

int run_adopt(const Config& config);

// Sets up a new store, and refuses an older one.
postgres::Connection open_store(const Config& config, const std::string& application_name);

}  // namespace tupletrail::archive
