#include "forward/sealer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "base/secret.hpp"
#include "event/tags.hpp"

namespace tupletrail::forward {
namespace {

// A proof of one event is its whole seal, so seals stay small however large the topic's records
// are.
constexpr std::size_t kMostEntries = 1000;
// Their heads must fit in the position's record.
constexpr std::size_t kMostChains = 4000;
// The most that each takes in a record, but for the names that it holds.
constexpr std::size_t kSealFrameBytes = 1024;
constexpr std::size_t kEntryBytes = 106;
constexpr std::size_t kHeadBytes = 150;
constexpr std::size_t kDroppedCountBytes = 24;

// The room in a seal for entries, heads or counts.
std::size_t room_in(const formats::Destination& destination, const formats::Destination& home) {
  const std::size_t frame = kSealFrameBytes + destination.topic.size() + home.topic.size();
  if (destination.max_record_bytes < frame + kHeadBytes + 256) {
    throw std::length_error(fmt::format(
        "a seal does not fit topic {}; raise its max.message.bytes to 4096", destination.topic));
  }
  return destination.max_record_bytes - frame;
}

// Splits a map into pieces that fit, of which there is at least one.
template <typename Map>
std::vector<Map> in_pieces(const Map& whole, std::size_t bytes_each, std::size_t room) {
  std::vector<Map> pieces(1);
  std::size_t used = 0;
  for (const auto& item : whole) {
    const std::size_t bytes = bytes_each + item.first.size();
    if ((used += bytes) > room) {
      pieces.emplace_back();
      used = bytes;
    }
    pieces.back().insert(item);
  }
  return pieces;
}

}  // namespace

SealDraft::Topic& SealDraft::topic(const formats::Destination& destination) {
  Topic& found = topics[destination.topic];
  found.destination = &destination;
  return found;
}

void SealDraft::note_dropped(const std::string& rule, Timestamp at) {
  ++dropped[rule];
  dropped_to = std::max(dropped_to.value_or(at), at);
}

event::SealEntry EntryMaker::entry_for(event::Row& row) {
  digester_.read(encoder_.fields(row));
  if (digester_.salt() == event::Salt::kNone) {
    salted_origin_.assign(row.origin, 0, row.origin.size() - 1);
    if (digester_.field("tupletrail").empty()) {
      salted_origin_.append(R"(,"tupletrail":)").append(event::kMarker);
    }
    salted_origin_.append(R"(,"salt":")")
        .append(crypto::random_secret(), 0, 2 * event::kSaltBytes)
        .append("\"")
        .append(event::kLateSaltEnding);
    row.origin = salted_origin_;
    digester_.read(encoder_.fields(row));
  }
  event::SealEntry entry{.id = event::id_of(row.at, row.seq),
                         .has_late_salt = digester_.salt() == event::Salt::kLate};
  try {
    entry.digest = digester_.digest();
  } catch (const event::Undigestible&) {
    // Someone has edited the row. It goes out with a digest that fits nothing, so verify names it.
  }
  return entry;
}

Chains begin_chains(std::string_view reason) {
  Chains chains;
  chains.id = crypto::random_secret().substr(0, 16);
  chains.reason = reason;
  return chains;
}

Sealer::Sealer(crypto::PrivateKey key, std::string source, std::string forwarder,
               const formats::Destination& home, Chains chains)
    : key_(std::move(key)),
      source_(std::move(source)),
      forwarder_(std::move(forwarder)),
      home_(home),
      chains_(std::move(chains)) {}

void Sealer::seal(const SealDraft& draft, Timestamp now, bool lists_heads, const Send& send) {
  // The order of batches decides which events are orphans, whatever another leader's clock says.
  chains_.sealed_at = std::max(now, chains_.sealed_at + std::chrono::microseconds(1));
  for (const auto& [name, topic] : draft.topics) {
    event::Seal first;
    first.refill = topic.refill;
    seal_topic(topic, std::move(first), send);
  }
  if (!draft.dropped.empty()) {
    for (auto& piece : in_pieces(draft.dropped, kDroppedCountBytes, room_in(home_, home_))) {
      event::Seal seal;
      seal.dropped = std::move(piece);
      seal.dropped_to = draft.dropped_to;
      sign(home_, std::move(seal), send);
    }
  }
  if (lists_heads) {
    list_heads(send);
  }
}

void Sealer::seal_topic(const SealDraft::Topic& topic, event::Seal first, const Send& send) {
  const std::size_t most = std::min(kMostEntries, room_in(*topic.destination, home_) / kEntryBytes);
  std::span<const event::SealEntry> rest = topic.events;
  do {
    const auto taken = rest.first(std::min(most, rest.size()));
    rest = rest.subspan(taken.size());
    first.events.assign(taken.begin(), taken.end());
    sign(*topic.destination, std::exchange(first, {}), send);
  } while (!rest.empty());
}

void Sealer::list_heads(const Send& send) {
  event::Heads others = chains_.heads;
  others.erase(home_.topic);
  for (event::Heads& piece : in_pieces(others, kHeadBytes, room_in(home_, home_))) {
    event::Seal seal;
    seal.heads = std::move(piece);
    seal.follows = chains_.follows;
    sign(home_, std::move(seal), send);
  }
  chains_.listed_at = chains_.sealed_at;
}

void Sealer::sign(const formats::Destination& destination, event::Seal seal, const Send& send) {
  event::Head& head = chains_.heads[destination.topic];
  if (chains_.heads.size() > kMostChains) {
    throw std::length_error(fmt::format(
        "a forwarder seals at most {} topics; use a kafka.topic without {{table}}", kMostChains));
  }
  seal.source = source_;
  seal.forwarder = forwarder_;
  seal.chain = chains_.id;
  seal.topic = destination.topic;
  seal.home = home_.topic;
  seal.reason = chains_.reason;
  seal.sealed_since = chains_.sealed_since;
  seal.number = head.number + 1;
  seal.previous = head.hash;
  seal.at = chains_.sealed_at;
  seal.key = key_.id();
  const std::string body = event::seal_body(seal);
  head = {seal.number, crypto::sha256_hex(body), seal.at};
  send(destination.topic, event::seal_value(seal, {body, event::seal_signature(head.hash, key_)}));
}

}  // namespace tupletrail::forward
