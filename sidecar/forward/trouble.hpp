// Why an instance is not publishing. Any thread may use it.
#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "forward/position.hpp"

namespace tupletrail::forward {

class Trouble {
 public:
  struct Cause {
    bool is_kafka = false;
    std::string message;
    Time since;
  };

  // Lives for as long as a call to Kafka takes.
  class KafkaWait {
   public:
    explicit KafkaWait(Trouble& trouble);
    KafkaWait(const KafkaWait&) = delete;
    KafkaWait& operator=(const KafkaWait&) = delete;
    ~KafkaWait();

   private:
    Trouble& trouble_;
    Time start_;
  };

  void note_failure(bool is_kafka, std::string message);
  void clear();

  // Nothing while the trouble may still be a hiccup.
  [[nodiscard]] std::optional<Cause> lasting() const;

 private:
  mutable std::mutex mutex_;
  std::optional<Cause> failure_;
  std::multiset<Time> waits_;
};

}  // namespace tupletrail::forward
