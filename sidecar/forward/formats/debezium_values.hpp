#pragma once

#include <string>
#include <string_view>

#include "forward/formats/column_type.hpp"

namespace tupletrail::formats {

// Appends a value of an event as Debezium's PostgreSQL connector writes it with its default
// settings. A value that does not look like its type is appended as it is.
void append_debezium_value(std::string& out, std::string_view json, const ColumnType& type);

// What Debezium writes for a value that it does not have.
void append_unavailable_value(std::string& out, const ColumnType& type);

}  // namespace tupletrail::formats
