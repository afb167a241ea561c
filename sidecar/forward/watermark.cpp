#include "forward/watermark.hpp"

#include <algorithm>

namespace tupletrail::forward {
namespace {

constexpr Time::duration kAskEvery = std::chrono::seconds(1);
constexpr Time::duration kFirstLook = std::chrono::milliseconds(25);

}  // namespace

void WatermarkRounds::advance(const source::ForwarderStatus& status, Time now) {
  due_ = now + kAskEvery;
  if (!sample_ && status.last_seq != last_result_.value_or(status.watermark)) {
    sample_ = source_.sample_seq();
    sampled_at_ = now;
    due_ = now + kFirstLook;
  } else if (sample_ && !nonce_ && status.oldest_xid <= sample_->xid) {
    due_ = now + std::clamp(now - sampled_at_, kFirstLook, kAskEvery);
  } else if (sample_ && !nonce_) {
    nonce_ = random_();
    source_.write_heartbeat(*nonce_);
  }
}

std::optional<std::int64_t> WatermarkRounds::finish(const source::Heartbeat& heartbeat) {
  if (!sample_ || nonce_ != heartbeat.nonce) {
    return std::nullopt;
  }
  last_result_ = sample_->seq;
  sample_.reset();
  nonce_.reset();
  return last_result_;
}

}  // namespace tupletrail::forward
