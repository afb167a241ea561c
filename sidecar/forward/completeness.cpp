#include "forward/completeness.hpp"

namespace tupletrail::forward {
namespace {

constexpr std::size_t kMostMoments = 4096;

}  // namespace

void Completeness::note(const source::ForwarderStatus& status) {
  if (moments_.size() == kMostMoments) {
    for (std::size_t kept = 0; kept < kMostMoments / 2; ++kept) {
      moments_[kept] = moments_[2 * kept];
    }
    moments_.resize(kMostMoments / 2);
  }
  moments_.push_back({status.asked_at, status.last_seq, status.wal_inserted});
}

std::optional<Timestamp> Completeness::passed_by(const Position& position) {
  std::optional<Timestamp> time;
  while (!moments_.empty() &&
         (position.watermark >= moments_.front().seq || position.lsn >= moments_.front().lsn)) {
    time = moments_.front().time;
    moments_.pop_front();
  }
  return time;
}

}  // namespace tupletrail::forward
