// The forwarder's two ports, on the model. The world moves on inside every call.
#pragma once

#include <deque>

#include "world.hpp"

namespace tupletrail::simulator {

// Wrong policies put between the forwarder and the model, to show that the checker notices.
enum class Mutant : std::uint8_t {
  kNone,
  kConfirmWhatWasRead,
  kIgnoreRunningTransactions,
  kIgnorePublicationChanges,
  kForgetEventsDone,
  kTakeReadWalForAll,
  kRefillAllThatIsVisible,
  kTakeDecodingForSilence,
};

class ModelSource final : public source::Source {
 public:
  ModelSource(World& world, Mutant mutant);
  ~ModelSource() override;

  source::SourceFacts inspect() override;
  bool holds(const forward::EventId& event) override;
  std::vector<source::Table> audited_tables() override { return {}; }
  void drop_slot() override;
  void begin_generation(std::int64_t generation, std::int64_t watermark) override;
  Lsn make_temporary_slot() override;
  void open_refill(const source::RefillRange& range) override;
  std::optional<event::Row> next_refill_row() override;
  void keep_slot() override;
  Lsn start_streaming() override;
  std::optional<source::StreamMessage> next_message() override;
  [[nodiscard]] std::optional<std::chrono::microseconds> gathering_time() const override {
    return std::chrono::milliseconds(20);
  }
  void confirm(Lsn lsn, bool ask_for_reply) override;
  bool is_decoding() override;
  source::ForwarderStatus forwarder_status() override;
  source::SeqSample sample_seq() override;
  void write_heartbeat(std::int64_t nonce) override;
  void store_watermark(const source::WatermarkUpdate& position) override;

 private:
  Database& call();
  [[nodiscard]] std::string fingerprint() const;
  void decode_more();

  World& world_;
  Mutant mutant_;
  int epoch_;
  Lsn temporary_slot_ = 0;
  std::deque<Event> refill_;
  Lsn sent_ = 0;
  Lsn decoding_ = 0;
  forward::Time decoded_at_;
  int described_publication_ = -1;
  std::deque<source::StreamMessage> messages_;
};

class ModelSink final : public forward::Sink {
 public:
  ModelSink(World& world, Mutant mutant, bool transactional)
      : world_(world), mutant_(mutant), transactional_(transactional) {}
  // What is in flight may still arrive, or not.
  ~ModelSink() override;

  std::optional<forward::Position> take_over() override;
  void announce(const event::RefillNotice& notice,
                const std::vector<source::Table>& tables) override;
  std::size_t add(const event::Row& row, std::optional<Timestamp> committed_at) override;
  void publish(const forward::Position& position) override;
  bool published() override;

 private:
  void store(std::size_t records);
  void store_all();

  World& world_;
  Mutant mutant_;
  bool transactional_;
  std::vector<Record> filling_;
  std::vector<Record> in_flight_;
  std::optional<forward::Position> position_;
  int epoch_ = 0;
  Timestamp taken_over_at_;
};

}  // namespace tupletrail::simulator
