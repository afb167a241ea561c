// The configuration file. Both throw a UsageError that starts with its name.
#pragma once

#include <functional>
#include <string>

#include "config/value.hpp"

namespace tupletrail {

std::string read_config_file(const std::string& file);

// Gives the file's top level to `read`, and adds the line to a yaml::Error that this throws.
void parse_config_text(const std::string& text, const std::string& file,
                       const std::function<void(const Value&)>& read);

}  // namespace tupletrail
