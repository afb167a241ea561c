#pragma once

#include <thread>

#include "forward/config.hpp"
#include "forward/trouble.hpp"

namespace tupletrail::forward {

// Shows lasting trouble in the source's audit.status(), as far as it can, until it is destroyed. It
// has a connection only while there is some.
std::jthread start_trouble_reporter(const Config& config, const Trouble& trouble);

}  // namespace tupletrail::forward
