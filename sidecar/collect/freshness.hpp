// The job that tells the store of the forwarders' heartbeats, and of the offsets that it must reach
// to be as complete as they say that Kafka is.
#pragma once

#include <memory>

#include "collect/config.hpp"
#include "store/job.hpp"

namespace tupletrail::collect {

std::unique_ptr<store::Job> make_freshness(const Config& config);

}  // namespace tupletrail::collect
