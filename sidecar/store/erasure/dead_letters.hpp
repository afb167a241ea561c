// Erases from dead letters, which may be broken in any way.
#pragma once

#include <cstdint>

#include "store/erasure/orders.hpp"

namespace tupletrail::store {

// Returns how many a hold keeps from it.
std::int64_t erase_dead_letters(postgres::Connection& store, const event::Erasure& erasure);

// Applies the erasures in force to the letters that have come since the last call.
void sweep_dead_letters(postgres::Connection& store);

// Except those that a hold may be about. `retention` is an interval.
void expire_dead_letters(postgres::Connection& store, const std::string& retention);

}  // namespace tupletrail::store
