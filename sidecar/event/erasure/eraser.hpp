// Applies erasures to events, except where a hold keeps them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "event/erasure/scope.hpp"

namespace tupletrail::event {

struct Erasure {
  // From an erase event, and the keys that copies have followed since. Nothing if it is no such
  // event, or if its scope cannot be read.
  static std::optional<Erasure> parse(std::string_view event, std::string_view followed = "{}");

  std::string id;
  std::string source;
  Timestamp at;
  std::string reason;
  std::string author;  // the actor, or else the login
  Scope scope;
};

class Eraser {
 public:
  struct Outcome {
    std::optional<std::string> text;  // if anything was blanked
    std::vector<const Erasure*> blanked_by;
    std::vector<const Erasure*> held_back;
  };

  // Oldest first, so that every copy lists them in the same order.
  void add(Erasure erasure);
  void add_hold(const std::string& source, Scope scope);

  // Quick, and false for all events that are newer than their source's erasures.
  [[nodiscard]] bool may_cover(std::string_view source, Timestamp at) const;
  // Whether there is anything left to blank or not.
  [[nodiscard]] std::vector<const Erasure*> covering(std::string_view source,
                                                     const Outline& event) const;
  [[nodiscard]] bool is_held(const Erasure& erasure, const Outline& event) const;
  [[nodiscard]] const std::vector<Scope>& holds_of(std::string_view source) const;

  // The event may have white space. See Outline for `otherwise`.
  [[nodiscard]] Outcome apply(std::string_view source, std::string_view event,
                              Timestamp otherwise = {}) const;

 private:
  struct Source {
    std::vector<Erasure> erasures;
    std::unordered_multimap<std::string, std::size_t> by_value;
    std::vector<std::size_t> others;
    std::vector<Scope> holds;
    Timestamp until = Timestamp::min();
  };

  std::map<std::string, Source, std::less<>> sources_;
};

}  // namespace tupletrail::event
