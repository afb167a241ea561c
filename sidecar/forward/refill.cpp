#include "forward/refill.hpp"

#include <algorithm>
#include <utility>

namespace tupletrail::forward {

Refill::Refill(source::Source& source, Sink& sink, const Limits& limits, Position start)
    : source_(source),
      sink_(sink),
      pacer_(limits),
      position_(std::move(start)),
      final_seq_(position_.watermark) {
  const source::SeqSample sample = source_.sample_seq();
  const source::RefillSnapshot snapshot = source_.open_refill(position_.watermark);
  if (snapshot.oldest_xid > sample.xid) {
    final_seq_ = std::max(final_seq_, sample.seq);
  }
  position_.refill_lsn = position_.lsn = snapshot.lsn;
  position_.refilling = true;
}

Wait Refill::step(Time now) {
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

void Refill::read(Time now) {
  while (position_.refilling && pacer_.has_room()) {
    const std::optional<event::Row> row = source_.next_refill_row();
    pacer_.add(row ? sink_.add(*row, std::nullopt) : 0, now);
    position_.watermark = row ? std::min(row->seq, final_seq_) : final_seq_;
    position_.refilling = row.has_value();
    if (row) {
      position_.last_event = {row->seq, row->at};
      ++events_;
    }
  }
}

}  // namespace tupletrail::forward
