#pragma once

#include "server.hpp"

// The entries of audit.configure(actor_from => ...).
namespace tupletrail {

// It is repeated in every event.
inline constexpr size_t kMaxActorBytes = 1024;

void init_actor_sources();

// The value of the first entry that has a usable one, or empty. It holds until the next call.
std::string_view actor_from_sources();

}  // namespace tupletrail
