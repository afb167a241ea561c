#pragma once

#include "cli/config.hpp"

namespace tupletrail {

struct DoctorOptions {
  bool json = false;
};

// Checks each section of the file, and changes nothing. Fails for a problem, not for a warning.
int run_doctor(const Config& config, const DoctorOptions& options);

}  // namespace tupletrail
