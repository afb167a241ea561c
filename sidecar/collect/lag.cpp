#include "collect/lag.hpp"

#include <fnmatch.h>

#include <algorithm>

namespace tupletrail::collect {
namespace {

std::int64_t offset_in(const kafka::Offsets& offsets, const kafka::Partition& partition) {
  const auto found = offsets.find(partition);
  return found == offsets.end() ? 0 : found->second;
}

}  // namespace

bool reads_topic(std::string pattern, const std::string& topic) {
  if (pattern == topic) {
    return true;
  }
  for (std::size_t open = 0; (open = pattern.find('{')) != std::string::npos;) {
    pattern.replace(open, pattern.find('}', open) + 1 - open, "?*");
  }
  return !topic.starts_with("__") && !topic.starts_with("tupletrail.position.") &&
         fnmatch(pattern.c_str(), topic.c_str(), 0) == 0;
}

bool reads_topic(const std::vector<std::string>& patterns, const std::string& topic) {
  return std::ranges::any_of(patterns, [&](const auto& one) { return reads_topic(one, topic); });
}

void Lag::observe(Time time, const kafka::Offsets& beginnings, const kafka::Offsets& ends,
                  const kafka::Offsets& committed, bool is_complete) {
  bool is_at_end = true;
  bool is_at_goal = true;
  records_.clear();
  for (const auto& [partition, end] : ends) {
    const std::int64_t reached =
        std::max(offset_in(beginnings, partition), offset_in(committed, partition));
    records_[partition] = std::max<std::int64_t>(0, end - reached);
    is_at_end = is_at_end && reached >= end;
    is_at_goal = is_at_goal && reached >= std::min(end, offset_in(goal_, partition));
  }
  if (is_at_goal && is_complete) {
    caught_up_at_ = is_at_end ? time : goal_time_.value_or(caught_up_at_);
    goal_time_ = time;
    goal_ = ends;
  }
}

}  // namespace tupletrail::collect
