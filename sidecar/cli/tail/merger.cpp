#include "cli/tail/merger.hpp"

namespace tupletrail {

void Merger::push(std::size_t partition, std::string time, std::string text) {
  std::deque<Entry>& queue = queues_[partition];
  if (queue.empty()) {
    heads_.emplace(time, partition);
  }
  bytes_ += text.size();
  queue.push_back({std::move(time), std::move(text)});
}

std::string Merger::pop() {
  const std::size_t partition = heads_.top().second;
  heads_.pop();
  std::deque<Entry>& queue = queues_[partition];
  std::string text = std::move(queue.front().text);
  queue.pop_front();
  if (!queue.empty()) {
    heads_.emplace(queue.front().time, partition);
  }
  bytes_ -= text.size();
  return text;
}

}  // namespace tupletrail
