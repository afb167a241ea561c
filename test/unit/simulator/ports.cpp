#include "ports.hpp"

#include <algorithm>
#include <utility>

#include "checker.hpp"

namespace tupletrail::simulator {
namespace {

constexpr auto kLongDecoding = std::chrono::seconds(70);

event::Row row_of(const Event& event) {
  event::Row row;
  row.seq = event.seq;
  row.at = event.at;
  row.table_id = event.row;
  return row;
}

}  // namespace

ModelSource::ModelSource(World& world, Mutant mutant)
    : world_(world), mutant_(mutant), epoch_(world.connection_epoch) {}

ModelSource::~ModelSource() {
  world_.slot_in_use = false;
}

// A call that fails after taking effect looks the same as the next one failing before.
Database& ModelSource::call() {
  world_.tick();
  if (epoch_ != world_.connection_epoch || world_.fault_one_in(400)) {
    throw Fault();
  }
  return world_.database;
}

std::string ModelSource::fingerprint() const {
  if (mutant_ == Mutant::kIgnorePublicationChanges) {
    return "any";
  }
  return world_.database.publication_right ? std::to_string(world_.database.publication) : "";
}

source::SourceFacts ModelSource::inspect() {
  Database& database = call();
  if (!std::exchange(database.publication_right, true)) {
    database.publication = static_cast<int>(world_.unique_number());
  }
  const source::ForwarderStatus now = forwarder_status();
  if (now.publication.empty()) {
    throw Fault();
  }
  return {database.system_id, database.timeline, database.timeline_ends, database.end_of_wal, now,
          database.slot};
}

bool ModelSource::holds(const forward::EventId& event) {
  const Database& database = call();
  const auto found = database.outbox.find(event.seq);
  return found != database.outbox.end() && found->second.at == event.at;
}

void ModelSource::drop_slot() {
  call().slot.reset();
}

void ModelSource::begin_generation(std::int64_t generation, std::int64_t watermark) {
  Database& database = call();
  database.generation = generation;
  database.watermark = std::min(database.watermark, watermark);
}

Lsn ModelSource::make_temporary_slot() {
  const std::uint64_t horizon = call().next_xid;
  // Now and then it does not wait, to try the forwarder's own check of the running transactions.
  const bool waits = !world_.fault_one_in(4);
  while (call().oldest_xid() < horizon && waits) {
    world_.finish_transaction(world_.database.oldest_xid());
  }
  return temporary_slot_ = ++world_.database.end_of_wal;
}

void ModelSource::open_refill(const source::RefillRange& range) {
  write_heartbeat(0);
  const std::int64_t last_seq =
      mutant_ == Mutant::kRefillAllThatIsVisible ? call().last_seq : range.last_seq;
  for (const auto& [seq, event] : call().outbox) {
    if (seq > range.watermark && (seq <= last_seq || event.at < range.began_at)) {
      refill_.push_back(event);
    }
  }
}

std::optional<event::Row> ModelSource::next_refill_row() {
  call();
  if (refill_.empty()) {
    return std::nullopt;
  }
  const event::Row row = row_of(refill_.front());
  refill_.pop_front();
  return row;
}

void ModelSource::keep_slot() {
  Database& database = call();
  if (database.slot) {
    throw Fault();
  }
  database.slot = {.confirmed = database.slot_on_disk = temporary_slot_};
}

Lsn ModelSource::start_streaming() {
  const Database& database = call();
  if (!database.slot || database.slot->invalidated) {
    throw Fault();
  }
  world_.slot_in_use = true;
  return sent_ = database.slot->confirmed;
}

std::optional<source::StreamMessage> ModelSource::next_message() {
  call();
  if (messages_.empty()) {
    decode_more();
  }
  if (messages_.empty() || world_.one_in(6)) {
    return std::nullopt;
  }
  const source::StreamMessage message = messages_.front();
  messages_.pop_front();
  return message;
}

void ModelSource::decode_more() {
  const std::vector<Transaction>& wal = world_.database.wal;
  const auto next = std::ranges::upper_bound(wal, sent_, {}, &Transaction::end);
  if (next == wal.end()) {
    if (sent_ < world_.database.end_of_wal || world_.one_in(20)) {
      messages_.emplace_back(source::Keepalive{sent_ = world_.database.end_of_wal});
    }
    return;
  }
  if (next->slow_to_decode && decoding_ != next->end) {
    decoding_ = next->end;
    decoded_at_ = world_.now + kLongDecoding;
  }
  if (world_.now < decoded_at_) {
    return;
  }
  sent_ = next->end;
  if (!next->publication) {
    return;
  }
  messages_.emplace_back(source::Begin{next->commit, std::chrono::seconds(world_.below(2))});
  if (std::exchange(described_publication_, *next->publication) != *next->publication) {
    messages_.emplace_back(source::TableDescribed{});
  }
  for (const Event& event : next->events) {
    messages_.emplace_back(row_of(event));
    if (world_.one_in(10)) {
      messages_.emplace_back(source::Keepalive{next->commit.lsn});
    }
  }
  if (next->heartbeat) {
    messages_.emplace_back(source::Heartbeat{*next->heartbeat});
  }
  messages_.emplace_back(source::Commit{next->end});
}

void ModelSource::confirm(Lsn lsn, bool /*ask_for_reply*/) {
  Database& database = call();
  lsn = mutant_ == Mutant::kConfirmWhatWasRead ? sent_ : lsn;
  check_confirm(world_, lsn);
  database.slot.value().confirmed = lsn;
}

bool ModelSource::is_decoding() {
  call();
  return mutant_ != Mutant::kTakeDecodingForSilence && world_.now < decoded_at_;
}

source::ForwarderStatus ModelSource::forwarder_status() {
  const Database& database = call();
  return {database.watermark,
          database.generation,
          fingerprint(),
          database.last_seq,
          mutant_ == Mutant::kIgnoreRunningTransactions ? database.next_xid : database.oldest_xid(),
          world_.unique_time(),
          mutant_ == Mutant::kTakeReadWalForAll ? sent_ : database.end_of_wal};
}

source::SeqSample ModelSource::sample_seq() {
  const std::int64_t seq = call().last_seq;
  return {seq, call().next_xid++};
}

void ModelSource::write_heartbeat(std::int64_t nonce) {
  call();
  Transaction transaction;
  transaction.heartbeat = nonce;
  world_.commit(transaction);
}

void ModelSource::store_watermark(const source::WatermarkUpdate& position) {
  Database& database = call();
  if (database.generation == position.generation && fingerprint() == position.publication) {
    database.watermark = position.watermark;
    database.end_of_wal += 2;
    check_watermark(world_);
  }
}

ModelSink::~ModelSink() {
  if (position_ && world_.one_in(2)) {
    store_all();
  } else if (position_ && !transactional_) {
    store(world_.below(static_cast<int>(in_flight_.size()) + 1));
  }
}

std::optional<forward::Position> ModelSink::take_over() {
  epoch_ = world_.connection_epoch;
  taken_over_at_ = world_.unique_time();
  world_.tick();
  if (world_.fault_one_in(10)) {
    throw Fault();
  }
  std::optional<forward::Position> position = world_.kafka.position;
  if (position && mutant_ == Mutant::kForgetEventsDone) {
    position->events = 0;
  }
  return position;
}

void ModelSink::announce(const event::RefillNotice& notice,
                         const std::vector<source::Table>& /*tables*/) {
  check_notice(world_, notice);
  filling_.push_back({notice, {}});
}

std::size_t ModelSink::add(const event::Row& row, std::optional<Timestamp> /*committed_at*/) {
  filling_.push_back({std::nullopt, {row.seq, row.at, static_cast<int>(row.table_id)}});
  return 1;
}

void ModelSink::publish(const forward::Position& position) {
  if (position_) {
    throw Violation("two batches in flight");
  }
  in_flight_ = std::exchange(filling_, {});
  position_ = position;
}

bool ModelSink::published() {
  world_.tick();
  if (world_.fault_one_in(60)) {
    throw Fault();
  }
  if (!position_ || world_.one_in(2)) {
    return false;
  }
  const Timestamp complete_to = position_->complete_to.value_or(Timestamp());
  store_all();
  // An earlier claim may be about a history that has since been abandoned.
  if (epoch_ == world_.connection_epoch && complete_to > taken_over_at_) {
    check_complete_to(world_, complete_to);
  }
  return true;
}

void ModelSink::store(std::size_t records) {
  in_flight_.resize(records);
  for (const Record& record : in_flight_) {
    world_.kafka.log.push_back(record);
    world_.kafka.events.insert(record.event.at);
  }
}

void ModelSink::store_all() {
  store(in_flight_.size());
  world_.kafka.position = std::exchange(position_, std::nullopt);
  world_.lsns_ambiguous = world_.lsns_ambiguous && epoch_ != world_.connection_epoch;
}

}  // namespace tupletrail::simulator
