#include "forward/batch.hpp"

#include <algorithm>

namespace tupletrail::forward {
namespace {

constexpr std::size_t kBlockBytes = 256 << 10;
constexpr std::size_t kBlocksToKeep = 20;

}  // namespace

void Batch::add(kafka::Record record) {
  record.key = keep(record.key);
  record.value = keep(record.value);
  records_.push_back(record);
  bytes_ += record.key.size() + record.value.size();
}

void Batch::count_match(rules::Counter& rule) {
  if (matches_.empty() || matches_.back().first != &rule) {
    matches_.emplace_back(&rule, 0);
  }
  ++matches_.back().second;
}

void Batch::add_matches_to_rules() const {
  for (const auto& [rule, events] : matches_) {
    *rule += events;
  }
}

void Batch::clear() {
  std::erase_if(blocks_, [](const auto& block) { return block.capacity() > kBlockBytes; });
  blocks_.resize(std::min(blocks_.size(), kBlocksToKeep));
  for (std::vector<char>& block : blocks_) {
    block.clear();
  }
  current_ = 0;
  records_.clear();
  matches_.clear();
  draft_ = {};
  bytes_ = 0;
  events_ = 0;
}

std::string_view Batch::keep(std::string_view text) {
  if (text.data() == nullptr) {
    return text;
  }
  while (current_ < blocks_.size() &&
         blocks_[current_].capacity() - blocks_[current_].size() < text.size()) {
    ++current_;
  }
  if (current_ == blocks_.size()) {
    blocks_.emplace_back().reserve(std::max(kBlockBytes, text.size()));
  }
  std::vector<char>& block = blocks_[current_];
  const std::size_t start = block.size();
  block.insert(block.end(), text.begin(), text.end());
  return {block.data() + start, text.size()};
}

}  // namespace tupletrail::forward
