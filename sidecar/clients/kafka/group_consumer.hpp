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
// Why partitions cannot be read.
using Troubles = std::map<Partition, std::string>;

class GroupConsumer : public Client {
 public:
  // All are called from within poll(), which throws what they throw.
  struct Listener {
    // Says where to start in each of the partitions.
    std::function<Offsets(const std::vector<Partition>&)> assigned;
    std::function<void(const std::vector<Partition>&)> revoked;
    // The partition is -1 for a whole topic. librdkafka may go on beyond the records that it could
    // not read, so pause() at once. Without this listener, poll() throws.
    std::function<void(const Partition&, const std::string& reason)> unreadable;
  };

  // Leaving the group waits for a silent broker without end, so after a moment it goes on
  // unwatched.
  struct Leave {
    void operator()(GroupConsumer* consumer) const;
  };
  using Handle = std::unique_ptr<GroupConsumer, Leave>;

  // It joins the group only when it subscribes.
  static Handle open(const Options& options, const std::string& group, Listener listener = {});
  // For it a partition ends at its high watermark, past open transactions. Do not subscribe.
  static Handle open_uncommitted(const Options& options, const std::string& group);
  GroupConsumer(const GroupConsumer&) = delete;
  GroupConsumer& operator=(const GroupConsumer&) = delete;

  void subscribe(const std::vector<std::string>& topics);
  // At the end of a partition, the offset is that of the next record. A position that the partition
  // no longer has is an Error.
  std::optional<Message> poll(std::chrono::milliseconds timeout);
  // A pause outlasts a rebalance. Resuming without an offset suits only a revoked partition.
  void pause(const Partition& partition);
  void resume(const Partition& partition, std::optional<std::int64_t> offset);
  // Does not wait, and may fail without a word.
  void commit(const Offsets& offsets);

  // Leaves out the partitions for which the group has none.
  Offsets committed(const std::vector<Partition>& partitions);
  // `edge` is kBeginning or kEnd.
  Offsets offsets_at(const std::vector<Partition>& partitions, std::int64_t edge);
  // Leaves out those that do not answer, and throws only if no broker does.
  Offsets offsets_at(const std::vector<Partition>& partitions, std::int64_t edge,
                     Troubles& troubles);
  // The beginnings and the ends, of the same partitions.
  std::pair<Offsets, Offsets> edges(const std::vector<Partition>& partitions, Troubles& troubles);

 private:
  GroupConsumer(const Options& options, const std::string& group, Listener listener,
                const char* isolation);
  ~GroupConsumer();

  std::map<std::int32_t, std::vector<Partition>> group_by_leader(
      const std::vector<Partition>& partitions, Troubles& troubles);
  void rebalance(bool assigning, rd_kafka_topic_partition_list_s* list);

  Listener listener_;
  std::exception_ptr failure_;
  std::unique_ptr<rd_kafka_message_s, void (*)(rd_kafka_message_s*)> message_;
};

}  // namespace tupletrail::kafka
