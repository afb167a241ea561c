#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/config.hpp"

namespace tupletrail {

enum class TokenAction : std::uint8_t { kIssue, kList, kRevoke };

struct TokenOptions {
  TokenAction action = TokenAction::kList;
  std::string name;
  std::string role = "reader";
  std::vector<std::string> tables;
  std::vector<std::string> tags;
  std::optional<std::string> expires_in;
  bool json = false;
};

int run_token(const Config& config, const TokenOptions& options);

}  // namespace tupletrail
