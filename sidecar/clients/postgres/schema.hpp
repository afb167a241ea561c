// Keeps a schema of ours up to date. Tables change by numbered migrations, each run once. Functions
// and views are in repeatable files, which all run again when one of them has changed.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "clients/postgres/connection.hpp"

namespace tupletrail::postgres {

struct SqlFile {
  std::string_view name;
  std::string_view sql;
};

struct Schema {
  std::string name;
  // Whoever has been granted SELECT on this table gets it on each new table and view.
  std::string readers_like;
  std::vector<SqlFile> migrations;  // run in the order of their names; a released one never changes
  std::vector<SqlFile> repeatable;  // run in this order
};

// A database that this version cannot use, however long it waits.
class Unusable : public Error {
 public:
  using Error::Error;
};

enum class SchemaState : std::uint8_t { kAbsent, kOlder, kCurrent };

// These throw Unusable if a newer version has migrated the schema.
SchemaState inspect_schema(Connection& connection, const Schema& schema);

// In a transaction, runs a CREATE that another instance may be running at the same moment.
void create_unless_raced(Connection& connection, const std::string& sql);

// Call it in a transaction, once the schema itself exists. Instances that do so take turns. Returns
// whether anything had to be done.
bool migrate_schema(Connection& connection, const Schema& schema);

}  // namespace tupletrail::postgres
