#include "forward/refill.hpp"

#include <algorithm>
#include <utility>

namespace tupletrail::forward {

namespace {

constexpr auto kLookForTransactionsEvery = std::chrono::milliseconds(100);

}  // namespace

Refill::Refill(source::Source& source, Sink& sink, const Limits& limits, Position start)
    : source_(source),
      sink_(sink),
      pacer_(limits),
      position_(std::move(start)),
      began_at_(source.forwarder_status().asked_at) {
  position_.refill_lsn = position_.lsn = source_.make_temporary_slot();
  sample_ = source_.sample_seq();
  position_.refill_seq = sample_.seq;
  position_.refilling = true;
}

Wait Refill::step(Time now) {
  if (!open_ && !try_to_open()) {
    return {.until = now + kLookForTransactionsEvery};
  }
  if (pacer_.in_flight() && sink_.published()) {
    pacer_.batch_published();
    // So an interrupted refill does not start over.
    source_.store_watermark(in_flight_.watermark_update());
  }
  read(now);
  if (!pacer_.in_flight() && !pacer_.empty()) {
    in_flight_ = position_;
    pacer_.hand_over();
    sink_.publish(in_flight_);
    return {.until = now};
  }
  return {.until = done() ? now : now + std::chrono::seconds(1)};
}

bool Refill::done() const {
  return !position_.refilling && pacer_.empty() && !pacer_.in_flight();
}

bool Refill::try_to_open() {
  const source::ForwarderStatus status = source_.forwarder_status();
  if (status.oldest_xid > sample_.xid) {
    position_.refill_end_lsn = status.wal_inserted;
    source_.open_refill({position_.watermark, sample_.seq, began_at_});
    open_ = true;
  }
  return open_;
}

void Refill::read(Time now) {
  while (position_.refilling && pacer_.has_room()) {
    const std::optional<event::Row> row = source_.next_refill_row();
    pacer_.add(row ? sink_.add(*row, std::nullopt) : 0, now);
    position_.watermark = row ? std::min(row->seq, sample_.seq) : sample_.seq;
    position_.refilling = row.has_value();
    if (row) {
      position_.last_event = {row->seq, row->at};
      ++events_;
    }
  }
}

}  // namespace tupletrail::forward
