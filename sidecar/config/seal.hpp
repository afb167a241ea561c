// The section `seal`, which the stage that signs shares with those that verify.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "base/signing.hpp"
#include "base/time.hpp"
#include "config/keys.hpp"

namespace tupletrail {

// A time in which a source was knowingly forwarded without seals, or not at all.
struct UnsealedPeriod {
  std::string source;
  Timestamp since;
  Timestamp until = Timestamp::max();
};

// Keys are read only by the command that needs them, so that one file can serve all.
struct SealConfig {
  std::string private_key;
  std::vector<std::string> public_keys;
  std::chrono::milliseconds every = std::chrono::hours(1);
  std::vector<UnsealedPeriod> unsealed;

  // Both throw UsageError.
  [[nodiscard]] std::optional<crypto::PrivateKey> read_private_key() const {
    return private_key.empty() ? std::nullopt : std::optional(crypto::PrivateKey(private_key));
  }
  [[nodiscard]] std::vector<crypto::PublicKey> read_public_keys() const {
    return {public_keys.begin(), public_keys.end()};
  }
};

ConfigKeys seal_keys(SealConfig& seal);

}  // namespace tupletrail
