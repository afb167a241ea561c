// Which events an erasure or a hold is about. docs/erasure.md gives the form, and the extension's
// sql/erasure/scope.sql writes it and matches the outbox in the same way.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "event/erasure/outline.hpp"

namespace tupletrail::event {

using Texts = std::vector<std::string>;

struct Span {
  Timestamp since = Timestamp::min();
  Timestamp until = Timestamp::max();

  [[nodiscard]] bool holds(Timestamp at) const { return since <= at && at < until; }
  bool operator==(const Span&) const = default;
};

// A key that the row has had, for a time.
struct RowKey {
  std::vector<Texts> names;  // each spelling of its columns; none stands for any one column
  Texts values;
  Span span;
  // For a key that a copy has found by itself: the time of the event that changed the key.
  std::optional<Timestamp> link = std::nullopt;

  bool operator==(const RowKey&) const = default;
};

struct TableScope {
  std::string id;      // a table_id; or * for whichever table has the names
  std::string schema;  // empty for any, as is `table`
  std::string table;
  std::optional<std::set<std::string, std::less<>>> columns;  // else all but the key and `keep`
  std::set<std::string, std::less<>> keep;
  std::set<std::string, std::less<>> tags;  // those that are blanked
  std::optional<std::vector<RowKey>> rows;
};

using TableScopes = std::map<std::string, TableScope, std::less<>>;  // by id

class InvalidScope : public std::runtime_error {
 public:
  InvalidScope() : std::runtime_error("its scope cannot be read") {}
};

// How to take a key, tag or actor that has itself been erased.
enum class Blanks : std::uint8_t { kDiffer, kMatch };

struct Scope {
  // Throws InvalidScope.
  static Scope parse(std::string_view json);

  // Null if the table is outside of it. An id may be empty.
  [[nodiscard]] const TableScope* find_table(std::string_view id, std::string_view in_schema,
                                             std::string_view name) const;
  [[nodiscard]] const TableScope* table_of(const Outline& event) const;
  [[nodiscard]] bool covers(const Outline& event, Blanks blanks = Blanks::kDiffer) const;
  // Whether it blanks a column of one of an event's objects, or else a whole field.
  [[nodiscard]] bool blanks(const Outline& event, std::string_view field,
                            std::string_view column = {}) const;

  // A value as this scope holds it.
  [[nodiscard]] std::string in_own_form(std::string_view text) const;
  // The values of an event's key, in that form. Nothing if it has other columns than `row`.
  [[nodiscard]] std::optional<Texts> key_values(const RowKey& row, std::string_view key) const;
  // Each event in the scope has one of these in a key or a tag. None if that cannot be said.
  [[nodiscard]] Texts clear_values() const;

  // The keys that have a link, as JSON.
  [[nodiscard]] std::string followed() const;
  [[nodiscard]] std::vector<Timestamp> links() const;
  // Adds those from such JSON. Throws InvalidScope.
  void follow(std::string_view json);

  Span span;
  std::string salt;  // if there is one, the values below are hashes
  std::optional<std::string> actor;
  std::map<std::string, Texts> tags;
  std::optional<TableScopes> tables;
};

// Of a key with the same link, the times that both allow remain. Returns whether anything changed.
bool add_followed_key(std::vector<RowKey>& rows, const RowKey& key);

}  // namespace tupletrail::event
