// What the API reads: the store if one is configured, or else the source's outbox.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "query/trail.hpp"
#include "cli/config.hpp"

namespace tupletrail::serve {

std::unique_ptr<api::Trail> make_trail(const Config& config);

// To the database that has the events and the tokens. Its errors say what to set up.
postgres::Connection open_database(const Config& config, const std::string& application_name,
                                   std::function<bool()> cancelled);
postgres::Connection open_source(const Config& config, std::function<bool()> cancelled);

}  // namespace tupletrail::serve
