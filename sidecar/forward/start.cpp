#include "forward/start.hpp"

#include <algorithm>
#include <array>

namespace tupletrail::forward {
namespace {

// On an abandoned timeline, the position's LSN vouches only for what came before the fork.
Lsn vouched_for(const Position& stored, const source::SourceFacts& facts) {
  if (stored.timeline == facts.timeline) {
    return stored.lsn;
  }
  const auto fork = facts.timeline_ends.find(stored.timeline);
  // After a fork within the refill's reach, new events could be taken for refilled ones.
  if (fork == facts.timeline_ends.end() || fork->second < stored.refill_end_lsn) {
    return 0;
  }
  return std::min(stored.lsn, fork->second);
}

std::optional<Reason> mismatch(const Position& stored, const source::SourceFacts& facts) {
  if (stored.refilling) {
    return Reason::kRefillInterrupted;
  }
  if (!facts.slot) {
    return Reason::kSlotMissing;
  }
  if (facts.slot->invalidated) {
    return Reason::kSlotInvalidated;
  }
  if (facts.status.generation != stored.generation || stored.commit.lsn >= facts.end_of_wal) {
    return Reason::kRestored;
  }
  if (facts.slot->confirmed < stored.refill_lsn ||
      facts.slot->confirmed > vouched_for(stored, facts)) {
    return Reason::kSlotMoved;
  }
  if (facts.status.publication != stored.publication) {
    return Reason::kPublicationChanged;
  }
  return std::nullopt;
}

}  // namespace

std::string_view reason_text(Reason reason) {
  constexpr auto kTexts = std::to_array<std::string_view>(
      {"no_position", "other_cluster", "failover", "restored", "slot_missing", "slot_invalidated",
       "slot_moved", "publication_changed", "refill_interrupted", "stream_unreadable"});
  return kTexts.at(static_cast<std::size_t>(reason));
}

std::optional<Reason> reason_to_refill(const std::optional<Position>& stored,
                                       const source::SourceFacts& facts,
                                       std::optional<Reason> known) {
  if (!stored) {
    return Reason::kNoPosition;
  }
  if (stored->system_id != facts.system_id) {
    return Reason::kOtherCluster;
  }
  const std::optional<Reason> seen = mismatch(*stored, facts);
  if (!seen && !known) {
    return std::nullopt;
  }
  if (stored->timeline != facts.timeline) {
    return Reason::kFailover;
  }
  return seen ? seen : known;
}

std::int64_t agreed_watermark(const std::optional<Position>& stored,
                              const source::ForwarderStatus& status) {
  const bool sequence_was_reset = status.watermark > status.last_seq;
  return !stored || sequence_was_reset ? 0 : std::min(stored->watermark, status.watermark);
}

}  // namespace tupletrail::forward
