#pragma once

#include "clients/kafka/client.hpp"
#include "config/value.hpp"

namespace tupletrail {

// Reads kafka.oauth. All clients that get the result share one token.
kafka::TokenSource read_kafka_oauth(const Value& section);

}  // namespace tupletrail
