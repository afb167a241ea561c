// Drops the periods that are past store.retention. sql/retention.sql asks the followers.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "store/config.hpp"
#include "store/job.hpp"

namespace tupletrail::store {

// `followers` are those that the configuration has. The job records them, with or without
// retention.
std::unique_ptr<Job> make_retention(const StoreConfig& config, std::vector<std::string> followers);

// The setting as a parameter of type interval: empty without retention.
std::string retention_interval(const StoreConfig& config);
std::string interval_of(std::chrono::milliseconds retention);

// Keeps retention from the periods that overlap a range of time.
void hold_periods(postgres::Connection& store, Timestamp from, Timestamp to,
                  std::chrono::milliseconds duration);

}  // namespace tupletrail::store
