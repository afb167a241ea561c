// Drops an expired period, but for the events that holds keep.
#pragma once

#include <string>

#include "clients/postgres/connection.hpp"

namespace tupletrail::store {

// False if the period could not be dropped now.
bool drop_but_held(postgres::Connection& store, const std::string& period);

}  // namespace tupletrail::store
