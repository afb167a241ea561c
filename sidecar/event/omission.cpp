#include "event/omission.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <vector>

#include "base/json_text.hpp"
#include "event/encoder.hpp"

namespace tupletrail::event {
namespace {

constexpr std::string_view kKey = R"("key")";
constexpr std::string_view kOldKey = R"("old_key")";
constexpr std::size_t kListFrameBytes =
    std::string_view(R"(,"omitted":[],"omitted_fields":[])").size();

struct Candidate {
  std::string_view name;
  bool is_column;
  std::size_t bytes;
};

// These say whose event it is and how to read it, so they go only if nothing else will do.
bool goes_last(const Candidate& candidate) {
  constexpr auto kFields = std::to_array<std::string_view>(
      {R"("tupletrail")", R"("tags")", R"("old_tags")", R"("hashed")", R"("masked_json")"});
  return !candidate.is_column && candidate.bytes <= kMaxKeyBytes &&
         std::ranges::count(kFields, candidate.name) > 0;
}

std::vector<Candidate> largest_first(const Row& row) {
  std::vector<Candidate> candidates{{kKey, false, row.key.size()},
                                    {kOldKey, false, row.old_key.size()}};
  for (const std::string_view object : {row.notes, row.origin}) {
    for (const json::Member& field : json::split_members(object)) {
      candidates.push_back({field.name, false, field.text.size()});
    }
  }
  std::map<std::string_view, std::size_t> column_bytes;
  for (const std::string_view object : {row.old_values, row.new_values}) {
    for (const json::Member& column : json::split_members(object)) {
      column_bytes[column.name] += column.text.size();
    }
  }
  for (const auto& [name, bytes] : column_bytes) {
    candidates.push_back({name, true, bytes});
  }
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::bytes);
  std::ranges::stable_sort(candidates, std::less(), goes_last);
  return candidates;
}

std::string without(std::string_view object, const std::set<std::string_view>& names) {
  if (object.empty()) {
    return {};
  }
  std::vector<std::string_view> kept;
  for (const json::Member& member : json::split_members(object)) {
    if (!names.contains(member.name)) {
      kept.push_back(member.text);
    }
  }
  return fmt::format("{{{}}}", fmt::join(kept, ","));
}

std::string list(std::string_view field, const std::set<std::string_view>& names) {
  return names.empty() ? "" : fmt::format(R"(,"{}":[{}])", field, fmt::join(names, ","));
}

}  // namespace

Omission::Omission(const Row& row, std::size_t excess_bytes) : remaining_(row) {
  std::size_t saved = 0;
  for (const Candidate& candidate : largest_first(row)) {
    const std::size_t listed = candidate.name.size() + 1;
    if (saved < excess_bytes + kListFrameBytes && candidate.bytes > listed) {
      (candidate.is_column ? columns_ : fields_).insert(candidate.name);
      saved += candidate.bytes - listed;
    }
  }
  remaining_.old_values = old_values_ = without(row.old_values, columns_);
  remaining_.new_values = new_values_ = without(row.new_values, columns_);
  remaining_.notes = notes_ = without(row.notes, fields_);
  remaining_.origin = origin_ = without(row.origin, fields_);
  if (fields_.contains(kKey)) {
    remaining_.key = {};
  }
  if (fields_.contains(kOldKey)) {
    remaining_.old_key = {};
  }
}

std::string Omission::lists() const {
  return list("omitted", columns_) + list("omitted_fields", fields_);
}

}  // namespace tupletrail::event
