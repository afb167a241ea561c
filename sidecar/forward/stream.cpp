#include "forward/stream.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace tupletrail::forward {
namespace {

using std::chrono_literals::operator""s;

constexpr auto kStatusEvery = 1s;
constexpr auto kAskForReplyAfter = 10s;
constexpr auto kLongestSilence = 60s;
// A position without events shows that the source is idle, and lets its other WAL be confirmed.
constexpr auto kIdlePositionEvery = 2s;
constexpr Lsn kIdleWalBytes = 16 << 20;
constexpr int kMessagesPerStep = 2048;

}  // namespace

Stream::Stream(source::Source& source, Sink& sink, const Limits& limits, Random random,
               Report report, const Position& stored, Lsn slot_confirmed)
    : source_(source),
      sink_(sink),
      report_(std::move(report)),
      tracker_(stored, slot_confirmed),
      pacer_(limits),
      rounds_(source, std::move(random)),
      published_lsn_(slot_confirmed) {}

Wait Stream::step(Time now) {
  collect_published();
  const Input input = read(now);
  const bool input_waiting = input == Input::kMoreWaiting;
  if (const auto due = batch_due(input_waiting); due && *due <= now) {
    publish(now);
  }
  if (now >= status_due_) {
    send_status(now);
  }
  if (now >= rounds_.due()) {
    const source::ForwarderStatus status = checked_status();
    completeness_.note(status);
    rounds_.advance(status, now);
  }
  if (input_waiting && pacer_.has_room()) {
    return {.until = now};
  }
  const Time until = std::min({status_due_, rounds_.due(), batch_due(false).value_or(Time::max())});
  if (const auto pause = source_.gathering_time();
      pause && input == Input::kAllRead && pacer_.input_can_wait()) {
    return {.until = std::min(until, now + *pause)};
  }
  return {.until = until, .for_stream = pacer_.has_room()};
}

bool Stream::wind_down() {
  collect_published();
  if (!pacer_.in_flight()) {
    source_.confirm(published_lsn_, false);
  }
  return !pacer_.in_flight();
}

void Stream::collect_published() {
  if (!pacer_.in_flight() || !sink_.published()) {
    return;
  }
  pacer_.batch_published();
  published_lsn_ = in_flight_.lsn;
  if (watermark_in_flight_) {
    source_.store_watermark(in_flight_.watermark_update());
  }
}

Stream::Input Stream::read(Time now) {
  for (int count = 0; count < kMessagesPerStep && pacer_.has_room(); ++count) {
    const std::optional<source::StreamMessage> message = source_.next_message();
    if (!message) {
      quiet_since_ = count > 0 ? now : quiet_since_.value_or(now);
      return count > 0 ? Input::kAllRead : Input::kNone;
    }
    handle(*message, now);
    if (pacer_.due(true).value_or(Time::max()) <= now) {
      break;
    }
  }
  quiet_since_.reset();
  return Input::kMoreWaiting;
}

void Stream::handle(const source::StreamMessage& message, Time now) {
  if (const auto* row = std::get_if<event::Row>(&message)) {
    if (tracker_.admit({row->seq, row->at})) {
      pacer_.add(sink_.add(*row, tracker_.position().commit.time), now);
    }
  } else if (const auto* begin = std::get_if<source::Begin>(&message)) {
    tracker_.begin(begin->commit);
    pacer_.begin_transaction(begin->age);
  } else if (const auto* commit = std::get_if<source::Commit>(&message)) {
    tracker_.commit(commit->end);
    pacer_.end_transaction();
  } else if (const auto* keepalive = std::get_if<source::Keepalive>(&message)) {
    tracker_.keepalive(keepalive->lsn);
  } else if (const auto* heartbeat = std::get_if<source::Heartbeat>(&message)) {
    if (const auto watermark = rounds_.finish(*heartbeat); watermark && !tracker_.skipping()) {
      tracker_.reach_watermark(*watermark);
      watermark_in_batch_ = true;
      pacer_.add(0, now);
    }
  } else if (std::holds_alternative<source::TableDescribed>(message)) {
    // If rows have been skipped, none that came after them may go out before the refill.
    checked_status();
  }
}

std::optional<Time> Stream::batch_due(bool input_waiting) const {
  if (!pacer_.empty()) {
    return pacer_.due(input_waiting);
  }
  const Lsn idle_wal = tracker_.position().lsn - published_lsn_;
  if (pacer_.in_flight() || tracker_.skipping()) {
    return std::nullopt;
  }
  return idle_wal >= kIdleWalBytes ? published_at_ : published_at_ + kIdlePositionEvery;
}

void Stream::publish(Time now) {
  if (const auto time = completeness_.passed_by(tracker_.position())) {
    tracker_.reach_time(*time);
  }
  in_flight_ = tracker_.position();
  watermark_in_flight_ = std::exchange(watermark_in_batch_, false);
  published_at_ = now;
  pacer_.hand_over();
  sink_.publish(in_flight_);
}

source::ForwarderStatus Stream::checked_status() {
  source::ForwarderStatus status = source_.forwarder_status();
  if (status.publication != tracker_.position().publication) {
    throw std::runtime_error("publication tupletrail has been changed or dropped");
  }
  if (status.generation != tracker_.position().generation) {
    throw std::runtime_error("the forwarder's row in audit_internal.forwarders has been changed");
  }
  return status;
}

void Stream::send_status(Time now) {
  const Time::duration silence = now - quiet_since_.value_or(now);
  // PostgreSQL 15 sends nothing while it skips a large transaction. A new connection would only
  // make it start again.
  if (silence > kAskForReplyAfter && source_.is_decoding()) {
    quiet_since_ = now;
    report_("the server is busy decoding, as for a large transaction; waiting for it");
  } else if (silence > kLongestSilence) {
    throw std::runtime_error("the replication connection has been silent for a minute");
  }
  source_.confirm(published_lsn_, silence > kAskForReplyAfter);
  status_due_ = now + kStatusEvery;
}

}  // namespace tupletrail::forward
