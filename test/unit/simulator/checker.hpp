// The promises. Each function throws Violation if its promise is broken.
#pragma once

#include <stdexcept>

#include "world.hpp"

namespace tupletrail::simulator {

// Not a runtime_error, which the simulation takes for a fault to recover from.
class Violation : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

void check_confirm(const World& world, Lsn lsn);
void check_watermark(const World& world);
void check_complete_to(const World& world, Timestamp time);
void check_notice(const World& world, const event::RefillNotice& notice);

void check_nothing_missing(const World& world);
void check_order_of_each_row(const World& world);
void check_repeats_follow_a_refill(const World& world);

}  // namespace tupletrail::simulator
