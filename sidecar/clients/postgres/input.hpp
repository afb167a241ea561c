// Whether PostgreSQL would take a text as a value of some type, without asking it.
#pragma once

#include <string_view>

namespace tupletrail::postgres {

// IPv4 or IPv6, with no netmask.
bool is_address(std::string_view text);

// A JSON number that type numeric can hold.
bool is_storable_number(std::string_view text);

}  // namespace tupletrail::postgres
