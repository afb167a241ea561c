// Reads the store for verifying. It calls none of the store's own functions, which whoever can
// alter events could replace.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "clients/postgres/connection.hpp"
#include "store/copy_rows.hpp"

namespace tupletrail::store {

// By its columns, whatever its text says.
struct StoredEvent {
  std::string_view source;
  event::Uuid id{};
  Timestamp at;
  std::int64_t revision = 0;
  bool orphaned = false;
  std::string_view text;
  const CopiedRow& columns;

  // The first column that does not say what the text says, if there is one.
  [[nodiscard]] std::string_view differing_column(const Record& parsed) const;
};

// `condition` is SQL over trail.events. The connection is busy meanwhile.
void read_events(postgres::Connection& store, const std::string& condition,
                 const std::function<void(const StoredEvent&)>& take);

struct Stretch {
  std::string condition;
  std::int64_t archived_to = 0;  // a revision
};

// They cover all events of that time, and each has at most one partition.
std::vector<Stretch> stretches(postgres::Connection& store, Timestamp since, Timestamp until);

// A row of trail.definitions or trail.admin_events.
struct KeptRow {
  std::string_view source;
  event::Uuid id{};
  Timestamp at;
  bool has_event = false;
  bool differs = false;  // from that
};

void read_kept_rows(postgres::Connection& store, const std::function<void(const KeptRow&)>& take);

}  // namespace tupletrail::store
