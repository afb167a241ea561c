// What a look at a server's set-up has found.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tupletrail {

struct Finding {
  // A problem stops a stage or loses events. A warning is a risk. Of what is unchecked, nothing is
  // known.
  enum class Level : std::uint8_t { kOk, kUnchecked, kWarning, kProblem };

  Level level;
  std::string check;
  std::string detail;
  std::string fix = {};
};

using Findings = std::vector<Finding>;

}  // namespace tupletrail
