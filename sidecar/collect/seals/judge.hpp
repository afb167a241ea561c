// Judges one event by its evidence. The collector, the API and `tupletrail verify` all use it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "collect/seals/evidence.hpp"
#include "config/seal.hpp"

namespace tupletrail::seals {

// What a source's genuine seals say of it as a whole.
struct SealedSource {
  struct Divergence {
    std::int64_t watermark = 0;
    std::set<std::int64_t> settled_topics;
  };

  void add(const event::Seal& seal, bool is_settled);

  std::optional<Timestamp> sealed_since;
  std::map<Timestamp, Divergence> divergences;
  std::int64_t dropped = 0;
  Timestamp read_to;  // the latest event that was sealed or dropped
  bool has_uncollected_topics = false;
};

// What the verifier knows by itself. None of it comes from the trail.
struct Expectations {
  bool has_store = true;
  bool has_archive = false;
  bool has_kept_rows = false;                    // the evidence includes them
  Timestamp expired_before = Timestamp::min();   // the store need not have earlier events
  Timestamp archived_before = Timestamp::min();  // without a store: the archive must have them
  // A refill brings blanked events before their erasure.
  bool waits_for_erasures = false;
  std::vector<UnsealedPeriod> unsealed;

  [[nodiscard]] bool is_knowingly_unsealed(const std::string& source, Timestamp at) const;
};

struct Verdict {
  enum class State : std::uint8_t {
    kVerified,
    kUnsealed,  // and nothing says that it should be sealed
    kPending,   // the store has not caught up with it
    kAbsent,    // as it may be: expired, not yet archived, or not for this trail
    kFailed
  };

  State state = State::kVerified;
  std::vector<Problem> problems;
};

Verdict judge(const EventKey& key, std::span<const Evidence> evidence, const SealedSource& source,
              const Expectations& expected);

}  // namespace tupletrail::seals
