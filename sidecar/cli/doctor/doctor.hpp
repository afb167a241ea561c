#pragma once

#include "cli/config.hpp"

namespace tupletrail {

struct DoctorOptions {
  bool json = false;
};

// Checks both servers without changing either. Fails if it finds a problem, not for a warning.
int run_doctor(const Config& config, const DoctorOptions& options);

}  // namespace tupletrail
