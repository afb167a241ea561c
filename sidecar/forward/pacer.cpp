#include "forward/pacer.hpp"

namespace tupletrail::forward {
namespace {

using std::chrono_literals::operator""ms;

// Transactions this old are late whatever is done, and only throughput gets rid of the backlog.
constexpr auto kBacklogAge = 500ms;
constexpr auto kLongestLinger = 50ms;

}  // namespace

void Pacer::begin_transaction(std::chrono::microseconds age) {
  transaction_bytes_ = 0;
  backlog_ = age > kBacklogAge;
}

void Pacer::add(std::size_t bytes, Time now) {
  bytes_ += bytes;
  if (transaction_bytes_) {
    *transaction_bytes_ += bytes;
  }
  if (!opened_at_) {
    opened_at_ = now;
  }
}

void Pacer::hand_over() {
  in_flight_bytes_ = bytes_;
  bytes_ = 0;
  opened_at_.reset();
}

bool Pacer::has_room() const {
  // One huge event at a time is enough to hold in memory.
  const bool huge_in_flight = in_flight_bytes_.value_or(0) > 2 * limits_.batch_bytes;
  return !full() && !huge_in_flight;
}

std::optional<Time> Pacer::due(bool input_waiting) const {
  if (in_flight() || !opened_at_) {
    return std::nullopt;
  }
  if (full()) {
    return opened_at_;
  }
  if (transaction_bytes_) {
    return std::nullopt;
  }
  return backlog_ || input_waiting ? *opened_at_ + kLongestLinger : *opened_at_;
}

bool Pacer::full() const {
  return bytes_ >= limits_.batch_bytes &&
         (!transaction_bytes_ || *transaction_bytes_ > limits_.whole_transaction_bytes);
}

}  // namespace tupletrail::forward
