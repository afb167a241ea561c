#include "forward/succession.hpp"

#include <algorithm>
#include <utility>

namespace tupletrail::forward {
namespace {

// Three times as long as a leader leaves between two positions.
constexpr Time::duration kSilenceOfTheDead = std::chrono::seconds(8);
// A leader may write for 5 s after its database has gone, and its last records may arrive late.
constexpr Time::duration kShortestOverlap = std::chrono::seconds(6);
constexpr int kFewestSignsOfLife = 3;

bool is_promoted_standby(const source::Lineage& lineage, const Position& stored) {
  return lineage.system_id == stored.system_id && lineage.timeline_ends.contains(stored.timeline);
}

bool may_be_live_elsewhere(const std::optional<Position>& stored, const Claimant& claimant) {
  return stored && !stored->source_error && stored->claimant.server != claimant.server &&
         stored->claimant.process != claimant.process;
}

// It compares no clocks, which may disagree. Leaves the latest position in `stored`.
bool stays_live(std::optional<Position>& stored, const Claimant& claimant,
                const Witnesses& witnesses, Time::duration overlap) {
  if (!may_be_live_elsewhere(stored, claimant)) {
    return false;
  }
  const Time start = witnesses.pause();
  Time heard_at = start;
  int signs = 0;
  while (may_be_live_elsewhere(stored, claimant)) {
    if (signs >= kFewestSignsOfLife && heard_at - start > overlap) {
      return true;
    }
    const Time now = witnesses.pause();
    if (std::optional<Position> latest = witnesses.read_position(); latest != stored) {
      stored = std::move(latest);
      heard_at = now;
      ++signs;
    } else if (now - heard_at >= kSilenceOfTheDead) {
      break;
    }
  }
  return false;
}

bool continues(const source::Lineage& lineage, const Position& stored, const Claimant& claimant) {
  const bool watermark_is_ours =
      lineage.generation == stored.generation ||
      (lineage.system_id == stored.system_id && lineage.timeline == stored.timeline);
  // Retention may have dropped an event below the watermark.
  const bool has_all = lineage.holds_event ||
                       (stored.last_event.seq == 0 && stored.watermark == 0) ||
                       (watermark_is_ours && lineage.watermark >= stored.last_event.seq);
  const bool is_former_primary =
      lineage.system_id == stored.system_id && lineage.timeline < stored.timeline;
  // This very process found the original at the same address, so it has been restored in place.
  const bool replaced_in_place = stored.claimant.process == claimant.process;
  // A former primary has every event for as long as its successor is idle.
  return !is_former_primary &&
         (has_all || is_promoted_standby(lineage, stored) || replaced_in_place);
}

}  // namespace

std::optional<Doubt> find_doubt(const Claimant& claimant, const Witnesses& witnesses,
                                Time::duration failover_grace) {
  std::optional<Position> stored = witnesses.read_position();
  if (!stored || stored->claimant.server == claimant.server) {
    return std::nullopt;
  }
  const EventId first_seen = stored->last_event;
  source::Lineage lineage = witnesses.read_lineage(first_seen);
  // Version 0.1.0 did not name its server.
  if (stored->claimant.server.empty() && stored->system_id == lineage.system_id &&
      stored->timeline == lineage.timeline) {
    return std::nullopt;
  }
  const bool patient = is_promoted_standby(lineage, *stored) && !lineage.marked_as_copy;
  if (stays_live(stored, claimant, witnesses,
                 patient ? std::max(failover_grace, kShortestOverlap) : kShortestOverlap)) {
    return Doubt::kOtherIsLive;
  }
  if (!stored || stored->claimant.server == claimant.server) {
    return std::nullopt;
  }
  if (lineage.marked_as_copy) {
    return Doubt::kMarkedAsCopy;
  }
  if (stored->last_event != first_seen) {
    lineage = witnesses.read_lineage(stored->last_event);
  }
  return continues(lineage, *stored, claimant) ? std::nullopt : std::optional(Doubt::kLacksEvents);
}

}  // namespace tupletrail::forward
