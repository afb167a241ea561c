// What a forwarder does in the source database, apart from reading events.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "clients/postgres/leadership.hpp"

namespace tupletrail::source {

// The server takes the lead and the slot from an instance that is silent for this long.
inline constexpr std::chrono::seconds kSilenceLimit{5};

postgres::Connection open_forwarder_session(postgres::Options options);

void register_forwarder(postgres::Connection& connection, const std::string& forwarder);

// By the database's clock.
struct SealingFacts {
  Timestamp since;                        // the forwarder first led with a key
  std::optional<Timestamp> published_at;  // its watermark last moved, if that was later
};

// Says whether capture should salt events for this forwarder. Extension 0.1.0 cannot, and remembers
// nothing.
SealingFacts register_sealing(const postgres::Options& options, const std::string& forwarder,
                              const std::string& source, bool is_sealing);

// Among the instances of one forwarder.
postgres::Election forwarder_election(const postgres::Connection& connection,
                                      const std::string& forwarder);

// Marks a session as one for the next leader to end.
void enlist_session(postgres::Connection& connection, const std::string& forwarder);

// audit.status() shows it for 20 s, or until the session ends. Does nothing on extension 0.1.0.
void report_error(postgres::Connection& connection, const std::string& forwarder,
                  const std::string& server, const std::string& message,
                  std::chrono::duration<double> age);

// Calls audit.maintain(), and returns a line for each thing that it did.
std::vector<std::string> maintain(postgres::Connection& connection);

}  // namespace tupletrail::source
