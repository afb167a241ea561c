// Encodes and routes rows on the caller's thread, and publishes batches on another.
#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "clients/kafka/producer.hpp"
#include "forward/batch.hpp"
#include "forward/config.hpp"
#include "forward/formats/formatter.hpp"
#include "forward/rules/router.hpp"
#include "forward/sink.hpp"
#include "forward/state.hpp"
#include "forward/worker.hpp"
#include "source/forwarder.hpp"

namespace tupletrail::forward {

struct Sealing {
  crypto::PrivateKey key;
  source::SealingFacts facts;
};

class KafkaSink final : public Sink {
 public:
  // `producer_batch_bytes` is lowered to fit the smallest topic met, for this sink and later ones.
  KafkaSink(const Config& config, State& state, Claimant claimant, const postgres::Options& source,
            std::size_t& producer_batch_bytes, std::optional<Sealing> sealing);
  KafkaSink(const KafkaSink&) = delete;
  KafkaSink& operator=(const KafkaSink&) = delete;
  ~KafkaSink() override;

  // Also writes the position again, in the name of this claimant.
  std::optional<Position> take_over() override;
  void announce(const event::RefillNotice& notice,
                const std::vector<source::Table>& tables) override;
  std::size_t add(const event::Row& row, std::optional<Timestamp> committed_at) override;
  void publish(const Position& position) override;
  bool published() override;

  // From now on it only repeats its last position with this error, whether or not this instance
  // leads, until Kafka fences it. Without transactions nothing would, so it falls silent.
  void report_source_error(std::string_view error);

  // Readable when published() has something new to say.
  [[nodiscard]] int descriptor() const { return worker_.descriptor(); }

 private:
  struct Topic {
    formats::Destination destination;
    int partitions = 0;
    bool knows_of_refill = false;
  };

  void make_producers();
  void show_to_producers(const std::string& topic);
  Topic& open_topic(kafka::Client& client, const std::string& name,
                    const std::string& spare_name = {});
  void tell_of_refill(Topic& topic);
  void take_up_chains(const std::optional<Position>& position);
  void write(Batch* batch, Position position);
  void send_batch(kafka::Producer& producer, Batch* batch, Position& position);
  void send_seals(kafka::Producer& producer, const SealDraft& draft);
  [[nodiscard]] bool cancelled() const;
  void check_not_cancelled() const;

  const Config& config_;
  State& state_;
  Claimant claimant_;
  std::size_t& producer_batch_bytes_;
  std::atomic<bool> closing_{false};
  mutable std::mutex source_mutex_;  // guards the next two
  Cancelled lead_ended_;             // not to be called once there is an error
  std::optional<std::string> source_error_;
  kafka::Options options_;
  bool transactional_;

  std::string position_topic_;
  std::map<std::string, Topic> topics_;
  Topic* notices_ = nullptr;  // only if the format has no place for refill records
  rules::Router router_;
  formats::Formatter formatter_;
  std::string refill_record_;
  event::SealedRefill refill_;

  std::optional<Sealing> sealing_;
  EntryMaker entries_;
  Topic* home_ = nullptr;  // that of events about the whole trail
  std::optional<Sealer> sealer_;
  std::optional<Chains> idle_chains_;  // kept for when sealing is switched on again

  // In this order: the producers borrow from the batch, and the worker uses both.
  Batch filling_;
  Batch in_flight_;
  std::vector<std::unique_ptr<kafka::Producer>> producers_;  // they take turns
  std::size_t batches_ = 0;
  std::optional<Position> held_;  // the last that Kafka is known to hold
  Worker worker_;
};

}  // namespace tupletrail::forward
