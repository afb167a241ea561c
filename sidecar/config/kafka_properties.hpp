#pragma once

#include <map>
#include <string>

#include "config/value.hpp"

namespace tupletrail {

// Reads kafka.properties, refusing what librdkafka does not take and what would break delivery.
std::map<std::string, std::string> kafka_properties(const Value& section);

}  // namespace tupletrail
