#pragma once

#include "config/value.hpp"
#include "event/format.hpp"
#include "forward/rules/rule.hpp"

namespace tupletrail {

// Reads the section `rules`. Example statements become their fingerprints.
rules::Rules read_rules(const Value& section);

// A topic for events, which may use {source}, {schema} and {table}.
std::string read_topic(const Value& value);

event::Format read_format(const Value& value);

}  // namespace tupletrail
