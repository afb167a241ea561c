#pragma once

#include <stdexcept>

namespace tupletrail {

inline constexpr int kExitDone = 0;
inline constexpr int kExitFailed = 1;
inline constexpr int kExitBadUsage = 2;

// Bad arguments or configuration. main() prints the message and exits with kExitBadUsage; any
// other exception ends in kExitFailed.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace tupletrail
