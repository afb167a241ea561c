// tupletrail erase and tupletrail hold.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/config.hpp"

namespace tupletrail::erase {

// As typed. An empty text is not given.
struct ScopeOptions {
  std::string source;  // works on the store alone
  std::string table;
  std::string key;
  std::vector<std::string> tags;
  std::vector<std::string> columns;
  std::string actor;
  std::optional<std::string> since;
  std::optional<std::string> until;
  std::string reason;
};

struct EraseOptions {
  ScopeOptions scope;
  bool execute = false;
  bool status = false;
  bool json = false;
  std::string approve;  // this and the next two: an erasure's id
  std::string retry;
  std::string repeat;
};

struct HoldOptions {
  std::string name;
  ScopeOptions scope;
  bool release = false;
  bool list = false;
};

int run_erase(const Config& config, const EraseOptions& options);
int run_hold(const Config& config, const HoldOptions& options);
int run_status(const Config& config, bool json);

}  // namespace tupletrail::erase
