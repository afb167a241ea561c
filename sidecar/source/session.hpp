// The forwarder's connections to the source database.
#pragma once

#include <chrono>
#include <functional>

#include "cli/config.hpp"
#include "clients/postgres/connection.hpp"

namespace tupletrail::forward {

// The server takes the lead and the slot from an instance that is silent for this long.
inline constexpr std::chrono::seconds kSilenceLimit{5};

using Cancelled = std::function<bool()>;

postgres::Options session_options(const Config& config, Cancelled cancelled);

// Connects, and overrides whatever defaults of the role or database would get in the way.
postgres::Connection open_session(const postgres::Options& options);

}  // namespace tupletrail::forward
