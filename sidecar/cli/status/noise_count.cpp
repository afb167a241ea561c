#include "cli/status/noise_count.hpp"

#include <algorithm>

#include "base/json_text.hpp"

namespace tupletrail {
namespace {

constexpr std::size_t kMaxSources = 20'000;

void count(Tally& tally, const event::Row& row, bool dropped) {
  ++tally.events;
  tally.bytes +=
      static_cast<std::int64_t>(row.key.size() + row.old_key.size() + row.notes.size() +
                                row.old_values.size() + row.new_values.size() + row.origin.size());
  tally.dropped += dropped ? 1 : 0;
}

}  // namespace

NoiseSource& Sources::at(std::string_view key) {
  if (const auto known = sources_.find(key); known != sources_.end()) {
    return known->second;
  }
  if (sources_.size() == kMaxSources) {
    const std::int64_t median = largest(kMaxSources / 2).back().tally.events;
    std::erase_if(sources_, [&](const auto& entry) { return entry.second.tally.events <= median; });
  }
  NoiseSource& source = sources_[std::string(key)];
  source.name = key;
  return source;
}

std::vector<NoiseSource> Sources::largest(std::size_t count) const {
  std::vector<NoiseSource> all;
  all.reserve(sources_.size());
  for (const auto& [key, source] : sources_) {
    all.push_back(source);
  }
  std::ranges::stable_sort(all, std::greater(), [](const auto& one) { return one.tally.events; });
  all.resize(std::min(all.size(), count));
  return all;
}

void NoiseCount::add(const event::Row& row) {
  const auto rule = judge_.first_match(row, origins_);
  const bool dropped = rule && rules_[*rule].action == rules::Action::kDrop;
  if (rule) {
    count(by_rule[*rule], row, dropped);
  }
  count(total, row, dropped);
  count(tables.at(std::string(row.schema).append(".").append(row.table)).tally, row, dropped);

  const rules::Origin& origin = origins_.read(row.origin);
  count(applications.at(origin.application).tally, row, dropped);
  NoiseSource& statement =
      statements.at(origin.fingerprint.empty() ? origin.statement : origin.fingerprint);
  if (statement.tally.events == 0) {
    statement = {json::unquoted(origin.statement), std::string(origin.fingerprint),
                 origin.statement_kind, Tally()};
  }
  count(statement.tally, row, dropped);
}

}  // namespace tupletrail
