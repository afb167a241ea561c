// A read_committed member of a consumer group, which commits only the offsets that it is given.
#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "clients/kafka/consumer.hpp"

struct rd_kafka_topic_partition_list_s;

namespace tupletrail::kafka {

using Partition = std::pair<std::string, std::int32_t>;
using Offsets = std::map<Partition, std::int64_t>;

class GroupConsumer : public Client {
 public:
  // Both are called from within poll(), which throws what they throw.
  struct Listener {
    // Says where to start in each of the partitions.
    std::function<Offsets(const std::vector<Partition>&)> assigned;
    std::function<void(const std::vector<Partition>&)> revoked;
  };

  // Leaving the group waits for a silent broker without end, so after a moment it goes on
  // unwatched.
  struct Leave {
    void operator()(GroupConsumer* consumer) const;
  };
  using Handle = std::unique_ptr<GroupConsumer, Leave>;

  // It joins the group only when it subscribes.
  static Handle open(const Options& options, const std::string& group, Listener listener = {});
  GroupConsumer(const GroupConsumer&) = delete;
  GroupConsumer& operator=(const GroupConsumer&) = delete;

  void subscribe(const std::vector<std::string>& topics);
  // At the end of a partition, the offset is that of the next record. A position that the partition
  // no longer has is an Error.
  std::optional<Message> poll(std::chrono::milliseconds timeout);
  // Does not wait, and may fail without a word.
  void commit(const Offsets& offsets);

  // Leaves out the partitions for which the group has none.
  Offsets committed(const std::vector<Partition>& partitions);
  // `edge` is kBeginning or kEnd.
  Offsets offsets_at(const std::vector<Partition>& partitions, std::int64_t edge);

 private:
  GroupConsumer(const Options& options, const std::string& group, Listener listener);
  ~GroupConsumer();

  void rebalance(bool assigning, rd_kafka_topic_partition_list_s* list);

  Listener listener_;
  std::exception_ptr failure_;
  std::unique_ptr<rd_kafka_message_s, void (*)(rd_kafka_message_s*)> message_;
};

}  // namespace tupletrail::kafka
