#include "collect/unreadable.hpp"

#include <utility>

#include "base/log.hpp"
#include "store/offsets.hpp"

namespace tupletrail::collect {
namespace {

constexpr auto kPauseAfterFailure = std::chrono::seconds(1);
constexpr auto kReportEvery = std::chrono::seconds(5);

}  // namespace

UnreadablePartitions::UnreadablePartitions(kafka::GroupConsumer& consumer,
                                           postgres::Connection& store, std::string group,
                                           Watcher& watcher)
    : consumer_(consumer), store_(store), group_(std::move(group)), watcher_(watcher) {}

void UnreadablePartitions::assign(const std::vector<kafka::Partition>& partitions) {
  assigned_.insert(partitions.begin(), partitions.end());
}

// Its row in the store is left to the next owner, or to grow old.
void UnreadablePartitions::revoke(const kafka::Partition& partition) {
  assigned_.erase(partition);
  reported_.erase(partition);
  if (failures_.erase(partition) > 0) {
    consumer_.resume(partition, std::nullopt);
  }
}

void UnreadablePartitions::set_aside(const kafka::Partition& partition, std::int64_t offset,
                                     const std::string& reason) {
  consumer_.pause(partition);
  failures_[partition] = {reason, offset, Clock::now() + kPauseAfterFailure};
}

bool UnreadablePartitions::admit(const kafka::Partition& partition) {
  const auto failure = failures_.find(partition);
  if (failure == failures_.end()) {
    return true;
  }
  if (failure->second.paused_until) {
    return false;
  }
  failures_.erase(failure);
  return true;
}

void UnreadablePartitions::attend() {
  const Clock::time_point now = Clock::now();
  for (auto& [partition, failure] : failures_) {
    if (failure.paused_until && now >= *failure.paused_until) {
      failure.paused_until.reset();
      consumer_.resume(partition, failure.offset);
    }
  }
  report(now);
}

void UnreadablePartitions::report(Clock::time_point now) {
  kafka::Troubles failed;
  for (const auto& [partition, failure] : failures_) {
    failed.emplace(partition, failure.reason);
  }
  watcher_.note_failed_reads(std::move(failed));
  // For a missing leader librdkafka waits without a word, so only the watcher knows of those.
  kafka::Troubles all = watcher_.view().troubles;
  std::erase_if(all, [this](const auto& entry) { return !assigned_.contains(entry.first); });
  if (all == reported_ && now < next_report_) {
    return;
  }
  next_report_ = now + kReportEvery;
  for (const auto& [partition, reason] : all) {
    const auto earlier = reported_.find(partition);
    if (earlier == reported_.end() || earlier->second != reason) {
      log::warn("cannot read topic {}, partition {}: {}; the other partitions go on",
                partition.first, partition.second, reason);
    }
  }
  for (const auto& [partition, reason] : reported_) {
    if (!all.contains(partition)) {
      log::info("topic {}, partition {} can be read again", partition.first, partition.second);
      store::note_readable(store_, group_, partition);
    }
  }
  store::note_unreadable(store_, group_, all);
  reported_ = std::move(all);
}

}  // namespace tupletrail::collect
