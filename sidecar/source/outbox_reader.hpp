// Reads audit.outbox in seq order, with bounded memory here and no big sort in the server.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "clients/postgres/connection.hpp"
#include "event/row.hpp"

namespace tupletrail::source {

class OutboxReader {
 public:
  // `connection` must be in a REPEATABLE READ transaction, and is busy until the last row is read.
  // `condition` is SQL over the outbox's columns.
  OutboxReader(postgres::Connection& connection, std::string condition);

  [[nodiscard]] std::int64_t total_rows() const;

  // The row lasts until the next call.
  std::optional<event::Row> next();

 private:
  void start_next_slice();

  postgres::Connection& connection_;
  std::string condition_;
  postgres::Result extents_;
  int next_extent_ = 0;
  bool copying_ = false;
  bool header_read_ = false;
};

}  // namespace tupletrail::source
