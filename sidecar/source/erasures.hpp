// Erasures and holds at an audited database.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "event/id.hpp"
#include "query/erasure_request.hpp"
#include "query/erasures.hpp"

namespace tupletrail::source {

query::ErasureResult erase(postgres::Connection& source, const query::ErasureRequest& request,
                           bool is_dry_run);
// `description` is the `new` of an erase event that a failover has lost.
query::ErasureResult erase_again(postgres::Connection& source, const std::string& lost,
                                 const std::string& description);
void hold(postgres::Connection& source, const std::string& name,
          const query::ErasureRequest& request);
void release(postgres::Connection& source, const std::string& name, const std::string& reason);

// The name, time and reason of each hold in force.
postgres::Result read_holds(postgres::Connection& source);

// The ids of those that the outbox has. It reads all of that.
std::set<event::Uuid> erase_events(postgres::Connection& source);

// Of the outbox alone.
std::vector<query::ErasureStatus> erasure_status(postgres::Connection& source,
                                                 const std::string& name,
                                                 const query::ErasureChoice& choice);

}  // namespace tupletrail::source
