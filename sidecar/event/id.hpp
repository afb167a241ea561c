// Events' ids.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.hpp"

namespace tupletrail::event {

using Uuid = std::array<char, 16>;

// UUID version 7: 48 bits of milliseconds, 12 bits of the microseconds left over, 62 bits of seq.
FixedText<36> id_text(Timestamp at, std::int64_t seq);

// 8-4-4-4-12 hex digits, in either case.
std::optional<Uuid> parse_uuid(std::string_view text);
std::string uuid_text(const Uuid& id);
void append_uuid(std::string& out, const Uuid& id);

// The id that id_text spells, and what it was made of. Another id has no time.
Uuid id_of(Timestamp at, std::int64_t seq);
std::optional<Timestamp> time_in(const Uuid& id);
std::int64_t seq_in(const Uuid& id);

// Whether the id begins with this time, as those from id_text do.
bool spells_time(const Uuid& id, Timestamp time);

}  // namespace tupletrail::event
