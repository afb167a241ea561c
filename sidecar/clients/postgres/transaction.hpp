#pragma once

#include <string_view>

#include "clients/postgres/connection.hpp"

namespace tupletrail::postgres {

// Rolls back at the end of its scope, unless it was committed.
class Transaction {
 public:
  // `mode` is what follows BEGIN, and may go on with further statements.
  explicit Transaction(Connection& connection, std::string_view mode = "");
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  void commit();

 private:
  void roll_back() noexcept;

  Connection& connection_;
};

}  // namespace tupletrail::postgres
