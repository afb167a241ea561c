#pragma once

#include "server.hpp"

// Events leave the database as UTF-8, and one that could not be converted would stop every reader.
namespace tupletrail {

inline bool database_is_utf8() {
  return GetDatabaseEncoding() == PG_UTF8;
}

bool converts_to_utf8(std::string_view bytes);

// For names and the caller's own words: each character that UTF-8 lacks becomes "?".
std::string_view made_convertible(std::string_view bytes);

}  // namespace tupletrail
