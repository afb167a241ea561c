#pragma once

#include <string>

#include "clients/postgres/connection.hpp"
#include "collect/archive/archive.hpp"

namespace tupletrail::archive {

// Archives the finished files of a folder. One that cannot be read is left for the end, and throws.
void archive_logs(postgres::Connection& store, Archive& archive, const std::string& name,
                  const LogFolderConfig& config);

}  // namespace tupletrail::archive
