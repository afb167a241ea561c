#pragma once

#include <cstdint>
#include <string_view>

// Locators are stored in the outbox: what these functions return must never change.
namespace tupletrail::pure {

// A key's values without what a migration may change: the columns' names, quotes, and zeros at the
// end of a fraction. `key` is a JSON object without white space; the result is never longer.
char* write_key_identity(char* out, std::string_view key);

// Where a row's events stand in a segment's index. Neighbouring integer keys are neighbours there
// too, so that a bulk statement touches few index pages.
int64_t row_locator(int64_t table_id, std::string_view key_identity);

}  // namespace tupletrail::pure
