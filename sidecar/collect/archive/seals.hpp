// The archive's files of seals, with which it can be verified by itself.
#pragma once

#include <cstdint>
#include <string_view>

#include "collect/archive/catalog.hpp"
#include "event/seal.hpp"

namespace tupletrail::archive {

// The views point into the line. Throws Damage.
event::SignedSeal parse_seal_line(std::string_view text);

// The revision up to which the store's seals are in the archive.
std::int64_t archived_seals(postgres::Connection& store);

// Whether the archive lacks a seal that bears on the events before a time.
bool has_seals_due(postgres::Connection& store, const std::string& before);

// Writes all up to `committed`, so that each chain is whole from its start.
void archive_seals(postgres::Connection& store, Archive& archive, std::int64_t committed,
                   std::int64_t file_size);

}  // namespace tupletrail::archive
