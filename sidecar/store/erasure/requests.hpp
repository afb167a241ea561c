// Erasures and holds that are made in the store, for sources that have no outbox.
#pragma once

#include <string>

#include "clients/postgres/connection.hpp"
#include "query/erasure_request.hpp"

namespace tupletrail::store {

// Each method throws UsageError for a request that cannot be met.
class Requests {
 public:
  // `span` is store.partition_by. Refuses a source whose erasures must be made at its database.
  Requests(postgres::Connection& store, std::string span, std::string source);

  query::ErasureResult erase(const query::ErasureRequest& request, bool is_dry_run);
  void hold(const std::string& name, const query::ErasureRequest& request);
  void release(const std::string& name, const std::string& reason);
  // The name, time and reason of each hold in force.
  postgres::Result read_holds();

 private:
  [[nodiscard]] bool is_in_force(const std::string& hold);
  std::string event_text(const char* op, const std::string& description);
  void write(const std::string& event);

  postgres::Connection& store_;
  std::string span_;
  std::string source_;
};

}  // namespace tupletrail::store
