#include "clients/postgres/transaction.hpp"

#include <fmt/core.h>

#include "base/log.hpp"

namespace tupletrail::postgres {

Transaction::Transaction(Connection& connection, std::string_view mode) : connection_(connection) {
  try {
    connection_.query(fmt::format("BEGIN {}", mode));
  } catch (const Error&) {
    roll_back();
    throw;
  }
}

Transaction::~Transaction() {
  roll_back();
}

void Transaction::commit() {
  connection_.query("COMMIT");
}

// A connection that cannot roll back is broken, and its next use says so.
void Transaction::roll_back() noexcept {
  try {
    if (connection_.can_end_transaction()) {
      connection_.query("ROLLBACK");
    }
  } catch (const std::exception& error) {
    log::write(log::Level::kDebug, error.what());
  }
}

}  // namespace tupletrail::postgres
