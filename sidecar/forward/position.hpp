// How far a forwarder has come. Kafka holds it beside the records that it describes.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.hpp"

namespace tupletrail::forward {

using Lsn = std::uint64_t;
using Time = std::chrono::steady_clock::time_point;

std::string lsn_text(Lsn lsn);
// Nothing unless the text is like 16/B374D848.
std::optional<Lsn> parse_lsn(std::string_view text);

// The time tells a commit from another at the same LSN in a history that has been abandoned.
struct CommitId {
  Lsn lsn = 0;
  event::Timestamp time;

  bool operator==(const CommitId&) const = default;
};

struct EventId {
  std::int64_t seq = 0;
  event::Timestamp at;

  bool operator==(const EventId&) const = default;
};

struct Position {
  std::uint64_t system_id = 0;
  std::uint32_t timeline = 0;
  std::int64_t generation = 0;
  std::string publication;  // its fingerprint when the generation began
  bool refilling = false;
  Lsn refill_lsn = 0;  // of the generation's snapshot; a slot that stands before it is not ours
  Lsn lsn = 0;         // Kafka holds every transaction that ends at or before it
  CommitId commit;     // the last transaction with an event in Kafka, if one was streamed
  std::uint64_t events = 0;  // how many of that transaction's events Kafka holds
  std::int64_t watermark = 0;
  EventId last_event;

  bool operator==(const Position&) const = default;
};

std::string position_text(const Position& position);
// Nothing if the text is no position. Throws if it is one in a later format.
std::optional<Position> parse_position(std::string_view text);

}  // namespace tupletrail::forward
