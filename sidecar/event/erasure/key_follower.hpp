// Finds the other keys that an erasure's row has had, in events that the outbox had dropped when
// the erasure was made.
#pragma once

#include <compare>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "event/erasure/scope.hpp"

namespace tupletrail::event {

// Show it every event that has one of the scope's keys, in any order, and call widen(). Repeat both
// for as long as that returns true.
class KeyFollower {
 public:
  explicit KeyFollower(Scope& scope) : scope_(&scope) {}

  // Whether the scope chooses any rows by their keys.
  [[nodiscard]] bool has_rows() const;
  void see(const Outline& event);
  // Returns whether it has changed the scope.
  bool widen();

 private:
  // One event, seen from one of its keys.
  struct Step {
    Timestamp at;
    bool begins = false;
    bool ends = false;
    std::optional<Texts> other_key;

    auto operator<=>(const Step&) const = default;
  };
  using Steps = std::set<Step>;

  bool follow(TableScope& table, std::size_t index);
  [[nodiscard]] Span stay(const std::string& table, const Step& change) const;

  Scope* scope_;
  std::map<std::pair<std::string, Texts>, Steps> steps_;  // by table and key
};

}  // namespace tupletrail::event
