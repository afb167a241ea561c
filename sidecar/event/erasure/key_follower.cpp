#include "event/erasure/key_follower.hpp"

#include <algorithm>

namespace tupletrail::event {
namespace {

constexpr std::chrono::microseconds kInstant(1);

}  // namespace

bool KeyFollower::has_rows() const {
  return scope_->tables && std::ranges::any_of(*scope_->tables, [](const auto& table) {
           return table.second.rows.has_value();
         });
}

void KeyFollower::see(const Outline& event) {
  const TableScope* table = scope_->table_of(event);
  const std::string op = event.text("op");
  if (table == nullptr || !table->rows) {
    return;
  }
  for (const RowKey& row : *table->rows) {
    const std::optional<Texts> key = scope_->key_values(row, event.json("key"));
    std::optional<Texts> old_key = scope_->key_values(row, event.json("old_key"));
    if (old_key == key) {
      old_key.reset();
    }
    if (key == row.values && (old_key || op == "insert" || op == "delete")) {
      steps_[{table->id, row.values}].insert({event.at(), op != "delete", op == "delete", old_key});
    } else if (key && old_key == row.values) {
      steps_[{table->id, row.values}].insert({event.at(), false, true, key});
    }
  }
}

bool KeyFollower::widen() {
  bool has_changed = false;
  if (scope_->tables) {
    for (auto& [id, table] : *scope_->tables) {
      // A key comes after the one that led to it, which so bounds its time first. One that is added
      // now is followed once its events have been seen.
      const std::size_t count = table.rows ? table.rows->size() : 0;
      for (std::size_t index = 0; index < count; ++index) {
        has_changed |= follow(table, index);
      }
    }
  }
  return has_changed;
}

// A row that gave a key up for good is not followed if another has had the key since.
bool KeyFollower::follow(TableScope& table, std::size_t index) {
  std::vector<RowKey>& rows = table.rows.value();
  const RowKey row = rows[index];
  const Steps& steps = steps_[{table.id, row.values}];
  const auto is_known = [&](const Step& step) {
    return std::ranges::any_of(rows, [&](const RowKey& other) {
      return other.values == step.other_key && other.span.holds(step.at) && other.link != step.at;
    });
  };
  bool has_changed = false;
  for (auto step = steps.begin(); step != steps.end(); ++step) {
    const bool is_last = std::next(step) == steps.end() || !row.span.holds(std::next(step)->at);
    if (step->other_key && row.span.holds(step->at) && (step->begins || is_last) &&
        !is_known(*step)) {
      has_changed |= add_followed_key(
          rows, {row.names, step->other_key.value(), stay(table.id, *step), step->at});
    }
  }
  return has_changed;
}

// For how long the row had the other key of a change, as far as the events seen so far tell.
Span KeyFollower::stay(const std::string& table, const Step& change) const {
  Span span = change.begins ? Span{.until = change.at + kInstant} : Span{.since = change.at};
  const auto found = steps_.find({table, change.other_key.value()});
  for (const Step& step : found == steps_.end() ? Steps() : found->second) {
    if (change.begins && step.at < change.at) {
      span.since = step.begins ? step.at : step.at + kInstant;
    } else if (!change.begins && step.at > change.at) {
      span.until = std::min(span.until, step.ends ? step.at + kInstant : step.at);
    }
  }
  return span;
}

}  // namespace tupletrail::event
