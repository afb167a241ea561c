// An idempotent producer, with or without transactions. Use it from one thread at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "clients/kafka/client.hpp"

struct rd_kafka_error_s;

namespace tupletrail::kafka {

// Partitions by key, as Java clients do.
inline constexpr std::int32_t kPartitionByKey = -1;
inline constexpr std::size_t kDefaultBatchBytes = 500'000;

struct Record {
  std::string_view topic;
  std::string_view key;
  std::string_view value;
  std::int32_t partition = kPartitionByKey;
};

struct ProducerSettings {
  std::string transactional_id;  // empty for no transactions
  // At most the smallest Admin::max_record_bytes of its topics, or the broker refuses batches.
  std::size_t batch_bytes = kDefaultBatchBytes;
};

// After an Error, what Kafka holds is unknown: make a new producer.
class Producer : public Client {
 public:
  explicit Producer(Options options, const ProducerSettings& settings = {});
  Producer(const Producer&) = delete;
  Producer& operator=(const Producer&) = delete;
  ~Producer();

  // Waits while the queue is full.
  void send(const Record& record);
  // The same, but the value must stay where it is until it is flushed or the producer is gone.
  void send_borrowed(const Record& record);
  // Returns once Kafka holds everything sent.
  void flush();

  // Ends the open transaction of any earlier producer with this id, and fences that producer.
  void init_transactions();
  void begin_transaction();
  void commit_transaction();
  // Spares consumers the wait for the transaction's timeout, if Kafka answers soon.
  void try_abort_transaction() noexcept;

 private:
  void enqueue(const Record& record, int flags);
  void check_deliveries();
  [[nodiscard]] std::string remedy(const rd_kafka_error_s* error) const;
  bool succeeded(std::string_view action, rd_kafka_error_s* outcome);

  std::string transactional_id_;
  std::set<rd_kafka_topic_s*> topics_written_;  // in this transaction
  std::string failed_topic_;
  std::string delivery_failure_;
};

}  // namespace tupletrail::kafka
