// Counts events by where they came from, and by the rule that they match.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "event/row.hpp"
#include "forward/rules/judge.hpp"

namespace tupletrail {

struct Tally {
  std::int64_t events = 0;
  std::int64_t bytes = 0;  // of the JSON in the outbox
  std::int64_t dropped = 0;
};

struct NoiseSource {
  std::string name;  // of a statement, its text; empty for events that have none
  std::string fingerprint;
  std::string_view kind;
  Tally tally;
};

class Sources {
 public:
  // When there are too many to hold, the smaller half is forgotten.
  NoiseSource& at(std::string_view key);
  [[nodiscard]] std::vector<NoiseSource> largest(std::size_t count) const;

 private:
  std::map<std::string, NoiseSource, std::less<>> sources_;
};

class NoiseCount {
 public:
  explicit NoiseCount(const rules::Rules& rules)
      : by_rule(rules.size()), rules_(rules), judge_(rules) {}

  void add(const event::Row& row);

  Tally total;
  Sources tables;
  Sources applications;
  Sources statements;
  std::vector<Tally> by_rule;

 private:
  rules::Rules rules_;
  rules::Judge judge_;
  rules::OriginReader origins_;
};

}  // namespace tupletrail
