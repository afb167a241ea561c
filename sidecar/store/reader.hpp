#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <vector>

#include "query/trail.hpp"

namespace tupletrail::api {

// Asks a search index for the events that hold the filter's words. It may give more than match the
// rest of the filter.
using WordFinder = std::function<std::vector<Position>(const Filter&, const Paging&)>;

// Reads trail.events. Without a finder, the store itself is searched for words. `timeout` bounds
// work that takes several queries.
std::unique_ptr<Trail> make_store_trail(WordFinder finder, std::chrono::milliseconds timeout);

}  // namespace tupletrail::api
