#include "collect/seals/judge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

namespace tupletrail::seals {
namespace {

using event::Salt;
using State = Verdict::State;

class Trial {
 public:
  Trial(const EventKey& key, std::span<const Evidence> evidence, const SealedSource& source,
        const Expectations& expected)
      : key_(key), evidence_(evidence), source_(source), expected_(expected) {
    for (const Evidence& one : evidence) {
      if (one.place == Place::kSeal) {
        note_seal(one);
      } else if (one.place == Place::kStore) {
        stored_ = &one;
      } else if (one.place == Place::kArchive &&
                 (archived_ == nullptr || one.origin >= archived_->origin)) {
        archived_ = &one;
      }
    }
  }

  Verdict run() {
    if (first_seal_ == nullptr) {
      judge_unnamed();
    } else {
      judge_seals();
      judge_copies();
      judge_presence();
      judge_flags();
    }
    if (!verdict_.problems.empty()) {
      verdict_.state = State::kFailed;
    }
    return std::move(verdict_);
  }

 private:
  [[nodiscard]] auto in(Place place) const {
    return evidence_ |
           std::views::filter([place](const Evidence& one) { return one.place == place; });
  }

  void note_seal(const Evidence& seal) {
    if (first_seal_ == nullptr || seal.at < first_seal_->at) {
      first_seal_ = &seal;
    }
    last_sealed_at_ = std::max(last_sealed_at_, seal.at);
    if (seal.is_settled) {
      last_settled_at_ = std::max(last_settled_at_.value_or(seal.at), seal.at);
    }
  }

  void fail(const char* kind, std::string detail) {
    if (std::ranges::count(verdict_.problems, detail, &Problem::detail) == 0) {
      verdict_.problems.push_back(
          {kind, key_.source, event::uuid_text(key_.id), std::move(detail)});
    }
  }

  [[nodiscard]] bool should_be_sealed(const Evidence& copy) const {
    return source_.sealed_since && copy.at >= *source_.sealed_since &&
           !expected_.is_knowingly_unsealed(key_.source, copy.at);
  }

  void judge_unnamed() {
    const Evidence* copy = stored_ != nullptr ? stored_ : archived_;
    if (copy == nullptr) {
      judge_unnamed_elsewhere();
    } else if (copy->names_other_source || (should_be_sealed(*copy) && !copy->flaw.empty())) {
      fail("unsealed",
           fmt::format("no seal names it, and in the {}, {}", name_of(copy->place), copy->flaw));
    } else if (!should_be_sealed(*copy) && copy->salt == Salt::kNone) {
      verdict_.state = State::kUnsealed;
    } else if (expected_.has_store ? !copy->is_settled : copy->at >= expected_.archived_before) {
      verdict_.state = State::kPending;
    } else if (should_be_sealed(*copy)) {
      fail("unsealed", fmt::format("the {} has it, but no seal names it", name_of(copy->place)));
    } else {
      verdict_.state = State::kUnsealed;
    }
  }

  void judge_unnamed_elsewhere() {
    verdict_.state = State::kAbsent;
    for (const Evidence& row : in(Place::kKeptRow)) {
      if (should_be_sealed(row) && row.at >= expected_.expired_before && row.is_settled) {
        fail("unsealed", "trail.definitions or trail.admin_events has it, but no seal names it");
      }
    }
    // Seals only count what rules drop, so with such rules only a row past the last seal shows.
    for (const Evidence& row : in(Place::kOutbox)) {
      if (should_be_sealed(row) && row.is_settled && !source_.has_uncollected_topics &&
          (source_.dropped == 0 || row.at > source_.read_to)) {
        fail("missing",
             "the outbox has it as published, but the trail has neither it nor its seal");
      }
    }
  }

  // Only a salt that the forwarder draws differs between publications.
  void judge_seals() {
    for (const Evidence& seal : in(Place::kSeal)) {
      if (seal.salt != first_seal_->salt ||
          (seal.salt == Salt::kCaptured && seal.digest != first_seal_->digest)) {
        fail("altered", "it was published again with other content, so its outbox row was changed");
      }
    }
  }

  [[nodiscard]] bool fits_seal(const Evidence& copy) const {
    if (first_seal_->salt == Salt::kCaptured) {
      return copy.salt == Salt::kCaptured && copy.digest == first_seal_->digest;
    }
    return copy.salt == Salt::kLate && std::ranges::any_of(in(Place::kSeal), [&](const auto& seal) {
             return seal.digest == copy.digest;
           });
  }

  // Null if there is none, or if an erasure has left it nothing to compare.
  [[nodiscard]] const Evidence* sealed_copy_beside(const Evidence& copy) const {
    for (const Evidence* other : {stored_, archived_}) {
      if (other != nullptr && !other->is_erased && !copy.is_erased && fits_seal(*other)) {
        return other;
      }
    }
    return nullptr;
  }

  // It may have been published, stored and archived before it first met a sealing forwarder. The
  // outbox never gets the salt, and the others get it with the sealed copy.
  bool is_excused(const Evidence& copy) {
    if (first_seal_->salt != Salt::kLate || copy.salt == Salt::kCaptured) {
      return false;
    }
    const bool is_on_its_way =
        copy.salt == Salt::kNone ? !last_settled_at_ : stored_ != nullptr && !stored_->is_settled;
    if (is_on_its_way && copy.place != Place::kOutbox) {
      verdict_.state = State::kPending;
      return true;
    }
    const bool is_replaced =
        copy.place == Place::kOutbox ||
        (copy.place == Place::kArchive &&
         (&copy != archived_ || (stored_ != nullptr && !stored_->is_archived)));
    const Evidence* sealed = sealed_copy_beside(copy);
    return copy.salt == Salt::kNone && is_replaced &&
           (sealed == nullptr || sealed->values == copy.values);
  }

  void judge_copies() {
    for (const Evidence& copy : evidence_) {
      if (!copy.flaw.empty()) {
        fail("altered", fmt::format("in the {}, {}", name_of(copy.place), copy.flaw));
      } else if (copy.place != Place::kSeal && copy.place != Place::kKeptRow && !fits_seal(copy) &&
                 !is_excused(copy)) {
        fail("altered", fmt::format("the {}'s copy is not what was sealed", name_of(copy.place)));
      } else if (copy.lacks_erasure && expected_.waits_for_erasures) {
        verdict_.state = State::kPending;
      } else if (copy.lacks_erasure) {
        fail("altered", fmt::format("in the {}, it has been blanked without a sealed erasure",
                                    name_of(copy.place)));
      }
    }
    if (expected_.has_kept_rows && stored_ != nullptr && stored_->has_kept_row &&
        in(Place::kKeptRow).empty()) {
      fail("altered", "in the store, its row in trail.definitions or trail.admin_events is gone");
    }
  }

  void judge_presence() {
    const Timestamp at = event::time_in(key_.id).value_or(Timestamp());
    const bool is_nowhere = stored_ == nullptr && archived_ == nullptr;
    if (!last_settled_at_) {
      verdict_.state = is_nowhere ? State::kPending : verdict_.state;
      return;
    }
    const bool has_expired = at < expected_.expired_before;
    if (expected_.has_store && stored_ == nullptr && !has_expired) {
      fail("missing", "a seal names it, but the store does not have it");
    }
    const bool is_due = !expected_.has_store ? at < expected_.archived_before
                        : stored_ != nullptr ? stored_->is_archived
                                             : has_expired;
    if (expected_.has_archive && archived_ == nullptr && is_due) {
      fail("missing", "a seal names it, but the archive does not have it");
    }
    verdict_.state = is_nowhere ? State::kAbsent : verdict_.state;
  }

  // An event is an orphan if a refill that had diverged should have brought it again, and did not.
  template <typename Predicate>
  [[nodiscard]] bool has_divergence_after(Timestamp time, Predicate counts) const {
    return std::any_of(
        source_.divergences.upper_bound(time), source_.divergences.end(), [&](const auto& entry) {
          return entry.second.watermark < event::seq_in(key_.id) && counts(entry.second);
        });
  }

  void judge_flag(const Evidence& copy, Timestamp last_settled_at) {
    const auto reached_its_topics = [this](const SealedSource::Divergence& divergence) {
      return std::ranges::all_of(in(Place::kSeal), [&](const Evidence& seal) {
        return divergence.settled_topics.contains(seal.origin);
      });
    };
    if (copy.is_orphaned && !has_divergence_after(last_settled_at, [](auto&) { return true; })) {
      fail("false_flag", fmt::format("the {} calls it orphaned, which no sealed refill bears out",
                                     name_of(copy.place)));
    } else if (!copy.is_orphaned && has_divergence_after(last_sealed_at_, reached_its_topics)) {
      fail("false_flag", fmt::format("a sealed refill shows that its source lost it, but the {} "
                                     "does not call it orphaned",
                                     name_of(copy.place)));
    }
  }

  void judge_flags() {
    if (!last_settled_at_ || (stored_ != nullptr && !stored_->is_settled)) {
      if ((stored_ != nullptr && stored_->is_orphaned) ||
          has_divergence_after(last_sealed_at_, [](auto&) { return true; })) {
        verdict_.state = State::kPending;
      }
      return;
    }
    if (stored_ != nullptr) {
      judge_flag(*stored_, *last_settled_at_);
    }
    if (archived_ != nullptr && (stored_ == nullptr || stored_->is_archived)) {
      judge_flag(*archived_, *last_settled_at_);
    }
  }

  const EventKey& key_;
  std::span<const Evidence> evidence_;
  const SealedSource& source_;
  const Expectations& expected_;
  const Evidence* first_seal_ = nullptr;
  const Evidence* stored_ = nullptr;
  const Evidence* archived_ = nullptr;  // the latest, which is the one that counts
  Timestamp last_sealed_at_;
  std::optional<Timestamp> last_settled_at_;
  Verdict verdict_;
};

}  // namespace

void SealedSource::add(const event::Seal& seal, bool is_settled) {
  if (seal.sealed_since) {
    sealed_since = std::min(sealed_since.value_or(*seal.sealed_since), *seal.sealed_since);
  }
  if (seal.refill && seal.refill->diverged) {
    Divergence& divergence = divergences[seal.at];
    divergence.watermark = seal.refill->watermark;
    if (is_settled) {
      divergence.settled_topics.insert(topic_hash(seal.topic));
    }
  }
  for (const auto& [rule, count] : seal.dropped) {
    dropped += count;
  }
  read_to = std::max(read_to, seal.dropped_to.value_or(read_to));
  for (const event::SealEntry& entry : seal.events) {
    read_to = std::max(read_to, event::time_in(entry.id).value_or(read_to));
  }
}

bool Expectations::is_knowingly_unsealed(const std::string& source, Timestamp at) const {
  return std::ranges::any_of(unsealed, [&](const UnsealedPeriod& period) {
    return period.source == source && period.since <= at && at < period.until;
  });
}

Verdict judge(const EventKey& key, std::span<const Evidence> evidence, const SealedSource& source,
              const Expectations& expected) {
  return Trial(key, evidence, source, expected).run();
}

}  // namespace tupletrail::seals
