// Copies the store's events into the archive.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "collect/archive/catalog.hpp"
#include "store/record.hpp"

namespace tupletrail::archive {

// One line of an events file. The views point into it.
struct Line {
  std::string_view id;
  std::string_view at;
  bool orphaned = false;
  store::Place place;
  std::string_view event;
};
// Throws Damage.
Line parse_line(std::string_view text);

struct Period {
  std::string name;
  std::string from;
  std::string to;
  std::int64_t archived = 0;  // up to this revision
  bool was_dropped = false;
  bool needs_read_back = false;  // retention waits for nothing else
  bool is_expired = false;
  bool has_new_events = false;
};

// Once this returns, the archive holds each of the period's events up to `committed`. After a
// read-back that rests on no record: each was found in a file that has just been read. The damaged
// files that were met are returned; what the store had of them has been written again.
std::vector<Problem> archive_period(postgres::Connection& store, Archive& archive,
                                    const Period& period, std::int64_t committed,
                                    std::int64_t file_size);

}  // namespace tupletrail::archive
