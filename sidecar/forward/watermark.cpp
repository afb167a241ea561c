#include "forward/watermark.hpp"

#include <algorithm>

namespace tupletrail::forward {
namespace {

constexpr Time::duration kPulseEvery = std::chrono::seconds(1);
constexpr Time::duration kFirstLook = std::chrono::milliseconds(25);

}  // namespace

void WatermarkRounds::advance(const Pulse& pulse, Time now) {
  due_ = now + kPulseEvery;
  if (!mark_ && pulse.last_seq != last_result_.value_or(pulse.watermark)) {
    mark_ = source_.mark();
    marked_at_ = now;
    due_ = now + kFirstLook;
  } else if (mark_ && !nonce_ && pulse.oldest_xid <= mark_->xid) {
    due_ = now + std::clamp(now - marked_at_, kFirstLook, kPulseEvery);
  } else if (mark_ && !nonce_) {
    nonce_ = random_();
    source_.write_heartbeat(*nonce_);
  }
}

std::optional<std::int64_t> WatermarkRounds::finish(const Heartbeat& heartbeat) {
  if (!mark_ || nonce_ != heartbeat.nonce) {
    return std::nullopt;
  }
  last_result_ = mark_->seq;
  mark_.reset();
  nonce_.reset();
  return last_result_;
}

}  // namespace tupletrail::forward
