// Places in the WAL and in the outbox.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/time.hpp"

namespace tupletrail::source {

using Lsn = std::uint64_t;

std::string lsn_text(Lsn lsn);
// Nothing unless the text is like 16/B374D848.
std::optional<Lsn> parse_lsn(std::string_view text);

// The time tells a commit from another at the same LSN in a history that has been abandoned.
struct CommitId {
  Lsn lsn = 0;
  Timestamp time;

  bool operator==(const CommitId&) const = default;
};

struct EventId {
  std::int64_t seq = 0;
  Timestamp at;

  bool operator==(const EventId&) const = default;
};

}  // namespace tupletrail::source
