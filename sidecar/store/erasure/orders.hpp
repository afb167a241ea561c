// The statements on trail.erasures and trail.holds. sql/erasures.sql has their functions.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "clients/postgres/connection.hpp"
#include "event/erasure/eraser.hpp"
#include "query/erasures.hpp"

namespace tupletrail::store {

struct StoredErasure {
  std::string id;
  std::string source;
  std::string text;  // the erase event
  std::string followed;
  std::int64_t round = 0;
  bool is_in_force = false;

  // Nothing if its text is not that of this erasure, or cannot be read.
  [[nodiscard]] std::optional<event::Erasure> parse() const;
};

// `condition` is SQL over trail.erasures AS e. Oldest first.
std::vector<StoredErasure> read_erasures(postgres::Connection& store, const std::string& condition,
                                         const std::vector<std::string>& parameters = {});

struct Hold {
  std::string source;
  event::Scope scope;
};

// Those in force. One whose scope cannot be read holds all of its source.
std::vector<Hold> read_holds(postgres::Connection& store);
// Differs whenever read_holds() would give something else.
std::string holds_version(postgres::Connection& store);

event::Eraser eraser_for(postgres::Connection& store, std::vector<event::Erasure> erasures);

// Every erasure and hold that is in force.
class CurrentEraser {
 public:
  // Asks the store whether they have changed. What it returned before is then no longer valid.
  const event::Eraser& refresh(postgres::Connection& store);
  [[nodiscard]] const event::Eraser& get() const { return eraser_; }

 private:
  std::string version_;
  event::Eraser eraser_;
};

// Adds the keys that a copy has followed. If any is new, begins the next round and returns true.
bool save_followed(postgres::Connection& store, const event::Erasure& erasure);
void begin_next_round(postgres::Connection& store, const std::string& id,
                      const std::string& source);

struct CopyState {
  std::string_view copy;
  std::string_view state;
  std::string detail = {};
  std::int64_t more_events = 0;
  std::optional<Timestamp> gone_at = std::nullopt;
};
// Done, unless a hold keeps some events.
CopyState finished(std::string_view copy, std::int64_t held);
void note_copy(postgres::Connection& store, const StoredErasure& erasure, const CopyState& state);
bool has_dealt_with(postgres::Connection& store, const StoredErasure& erasure, const char* copy);

// Asks each follower that is not done.
void erase_followers(postgres::Connection& store, const StoredErasure& erasure);

// Those that may have its values.
std::vector<std::string> topics_of(postgres::Connection& store, const StoredErasure& erasure);

// Each begins with the outbox, of which the store knows little.
std::vector<query::ErasureStatus> erasure_status(postgres::Connection& store,
                                                 const query::ErasureChoice& choice);

void approve_erasure(postgres::Connection& store, const std::string& id, const std::string& source);

}  // namespace tupletrail::store
