// Knows each table's column types as they were at an event, which the event does not say.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "clients/postgres/connection.hpp"
#include "event/row.hpp"
#include "forward/formats/column_type.hpp"

namespace tupletrail::formats {

class TypeCatalog {
 public:
  // It connects when it first has to ask.
  explicit TypeCatalog(postgres::Options options) : options_(std::move(options)) {}

  // Give it every schema event, in order with the calls of types_at.
  void follow(const event::Row& schema_event);
  const TableTypes& types_at(const event::Row& row);

 private:
  TableTypes look_up(const event::Row& row, const std::string& definition);

  postgres::Options options_;
  std::optional<postgres::Connection> connection_;
  // The stream can bring a schema event before other sessions see it in the schema log.
  std::map<std::int64_t, std::string> definitions_;
  std::map<std::int64_t, TableTypes> tables_;
};

}  // namespace tupletrail::formats
