// Connections to the store, and its migrations.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "clients/postgres/connection.hpp"

namespace tupletrail::store {

struct Migration {
  std::string_view name;
  std::string_view sql;
};

// The files in migrations/, in the order of their names. A released one never changes.
std::vector<Migration> migrations();

// A store that this version cannot use, however long it waits.
class Unusable : public postgres::Error {
 public:
  using postgres::Error::Error;
};

// Has fixed settings (UTC, ISO dates, READ COMMITTED). First brings schema `trail` up to date, and
// refuses one that a newer version has migrated.
postgres::Connection open_session(const std::string& conninfo, const std::string& application_name,
                                  std::function<bool()> cancelled = signals::stop_requested);

}  // namespace tupletrail::store
