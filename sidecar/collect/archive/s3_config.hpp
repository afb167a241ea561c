#pragma once

#include "clients/s3/config.hpp"
#include "config/value.hpp"

namespace tupletrail {

// Reads archive.s3. Without credentials of its own, it takes those that the environment names.
s3::Config read_s3(const Value& section);

}  // namespace tupletrail
