#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

// Locators are stored in the outbox: what these functions return must never change.
namespace tupletrail::pure {

// A key's values without what a migration may change: the columns' names, quotes, and zeros at the
// end of a fraction. `key` is a JSON object without white space; the result is never longer.
char* write_key_identity(char* out, std::string_view key);

// Where a row's events stand in a segment's index. Neighbouring integer keys are neighbours there
// too, so that a bulk statement touches few index pages.
int64_t row_locator(int64_t table_id, std::string_view key_identity);

// How the notes of every event with tags begin. `old_tags`, if any, comes next.
inline constexpr std::string_view kTaggedNotes = R"({"tupletrail":2,"tags":)";
inline constexpr std::string_view kOldTagsLabel = R"("old_tags":)";
inline constexpr size_t kMaxTags = 8;

// Where an event stands in a segment's index by tag: at each name and text, other than null, in its
// `tags` and `old_tags`. Returns how many there are.
size_t write_tag_locators(std::span<int64_t, 2 * kMaxTags> out, std::string_view notes);

}  // namespace tupletrail::pure
