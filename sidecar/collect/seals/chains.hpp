// Checks that chains of seals are whole, whatever their number and the order in which they are met.
#pragma once

#include <functional>
#include <string>

#include "base/sorter.hpp"
#include "collect/seals/evidence.hpp"

namespace tupletrail::seals {

using Complain = std::function<void(const Problem&)>;

struct ChainKey {
  std::string source;
  std::string chain;
  std::string topic;

  auto operator<=>(const ChainKey&) const = default;
  [[nodiscard]] std::string subject(std::int64_t first, std::int64_t last) const;
};

ChainKey chain_of(const event::Seal& seal);

// What is wrong with a seal that is not genuine. `seal` is empty if it cannot even be read.
Problem bad_seal(const std::optional<event::Seal>& seal, const std::string& hash,
                 std::string_view place, const std::string& fault);

class ChainCheck {
 public:
  // `place` is "store" or "archive". A gap before a seal that is older than `since` does not count.
  ChainCheck(std::string place, Timestamp since) : place_(std::move(place)), since_(since) {}

  // What comes before a seal that `is_judged` already is not looked at.
  void add(const event::Seal& seal, const std::string& hash, bool is_judged = false);
  // `witness` says, in a few words, who knows of that seal.
  void expect(const ChainKey& chain, const event::Head& head, std::string_view witness);
  // The same, however old the head is.
  void demand(const ChainKey& chain, const event::Head& head, std::string_view witness);

  void finish(const Complain& complain);

 private:
  std::string place_;
  Timestamp since_;
  Sorter links_;
};

}  // namespace tupletrail::seals
