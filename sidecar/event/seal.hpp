// The signed record that names a batch's events. docs/seal-format.md describes it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/digest.hpp"
#include "base/signing.hpp"
#include "event/id.hpp"

namespace tupletrail::event {

inline constexpr std::string_view kReplayReason = "replay";

struct SealEntry {
  Uuid id{};
  crypto::Hash digest{};
  bool has_late_salt = false;
};

// The latest seal of a chain.
struct Head {
  std::int64_t number = 0;
  std::string hash;
  Timestamp at;

  bool operator==(const Head&) const = default;
};

using Heads = std::map<std::string, Head>;  // by topic

struct SealedRefill {
  std::int64_t watermark = 0;
  bool diverged = false;
};

struct Seal {
  std::string source;
  std::string forwarder;
  std::string chain;  // a forwarder's chains share it, so it names one only with the topic
  std::string topic;
  std::string home;    // the topic that gets the heads
  std::string reason;  // why the chain began
  std::int64_t number = 0;
  std::string previous;  // the hash of the seal before it; empty in the first
  Timestamp at;
  std::string key;
  std::optional<Timestamp> sealed_since;

  std::vector<SealEntry> events;
  std::optional<SealedRefill> refill;
  std::map<std::string, std::int64_t> dropped;  // by rule
  std::optional<Timestamp> dropped_to;          // the time of the latest of those

  std::optional<Heads> heads;        // of the forwarder's other chains
  std::optional<Timestamp> follows;  // an earlier chain, whose head was lost, ran until then
};

// A seal as it is kept. Its hash and its signature are of these very bytes.
struct SignedSeal {
  std::string_view body;
  std::string_view signature;  // in hex

  [[nodiscard]] std::string hash() const { return crypto::sha256_hex(body); }
  // Nothing if it is no seal, or of a later format.
  [[nodiscard]] std::optional<Seal> parse() const;
  // Empty if one of the keys has signed it, and otherwise what is wrong.
  [[nodiscard]] std::string fault(const Seal& parsed,
                                  const std::vector<crypto::PublicKey>& keys) const;
};

std::string seal_body(const Seal& seal);
std::string seal_signature(const std::string& hash, const crypto::PrivateKey& key);

// The Kafka record's key and value.
std::string seal_key(std::string_view forwarder);
std::string seal_value(const Seal& seal, const SignedSeal& signed_seal);

}  // namespace tupletrail::event
