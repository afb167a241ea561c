#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <queue>
#include <string>
#include <utility>
#include <vector>

namespace tupletrail {

// Interleaves partitions by time, without ever changing the order within one.
class Merger {
 public:
  // `time` sorts as text.
  void push(std::size_t partition, std::string time, std::string text);
  std::string pop();

  bool empty() const { return heads_.empty(); }
  std::size_t bytes() const { return bytes_; }

 private:
  struct Entry {
    std::string time;
    std::string text;
  };
  using Head = std::pair<std::string, std::size_t>;

  std::map<std::size_t, std::deque<Entry>> queues_;
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads_;
  std::size_t bytes_ = 0;
};

}  // namespace tupletrail
