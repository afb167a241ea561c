// The archive's root has a mark, which the store knows. So an empty mount point, or another bucket
// or prefix, is not taken for the archive.
#pragma once

#include <optional>
#include <string>

#include "base/finding.hpp"
#include "clients/postgres/connection.hpp"
#include "collect/archive/archive.hpp"

namespace tupletrail::archive {

// Why this is not the store's archive, if it is not. Writes nothing, and also takes an older store.
std::optional<std::string> root_problem(postgres::Connection& store, Archive& archive);

// Call it before writing. Throws what root_problem() says, and marks a root at its first use.
void claim_root(postgres::Connection& store, Archive& archive);

// Makes it the store's archive in any case. What the store has and the root lacks is then written
// again. Returns a sentence for the user.
std::string adopt_root(postgres::Connection& store, Archive& archive);

// For doctor. Writes nothing, and does not throw.
Findings diagnose(const ArchiveConfig& config, postgres::Connection& store);

}  // namespace tupletrail::archive
