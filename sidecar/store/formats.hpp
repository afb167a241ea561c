// The text forms in an event that PostgreSQL must be able to read.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.hpp"

namespace tupletrail::store {

using Uuid = std::array<char, 16>;

// 8-4-4-4-12 hex digits, in either case.
std::optional<Uuid> parse_uuid(std::string_view text);
std::string uuid_text(const Uuid& id);

// Whether the id begins with this time, as the extension's ids do.
bool spells_time(const Uuid& id, event::Timestamp time);

// RFC 3339. Digits beyond microseconds are cut off.
std::optional<event::Timestamp> parse_time(std::string_view text);

// IPv4 or IPv6, with no netmask.
bool is_address(std::string_view text);

// A JSON number that type numeric can hold.
bool is_storable_number(std::string_view text);

}  // namespace tupletrail::store
