// Runs a program that the configuration names.
#pragma once

#include <string>
#include <vector>

namespace tupletrail {

// Without a shell. Returns what it prints, which may be a secret and so is in no message. Throws
// std::runtime_error unless it succeeds within 20 seconds, with at most 64 kB.
std::string output_of(std::vector<std::string> command);

}  // namespace tupletrail
