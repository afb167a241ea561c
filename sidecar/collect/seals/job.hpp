// Verifies events and seals as they are stored.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "collect/config.hpp"
#include "store/job.hpp"

namespace tupletrail::seals {

using IsCollected = std::function<bool(const std::string& topic)>;

// Throws UsageError if a public key cannot be read.
std::unique_ptr<store::Job> make_job(const collect::Config& config, IsCollected is_collected);

}  // namespace tupletrail::seals
