// What is known of one event: from each seal that names it, and from each place that has a copy.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"
#include "event/digest.hpp"
#include "event/seal.hpp"
#include "store/inspection.hpp"

namespace tupletrail::seals {

enum class Place : std::uint8_t { kSeal, kStore, kArchive, kOutbox, kKeptRow };

std::string_view name_of(Place place);

// Trivially copyable, so that it can be sorted on disk.
struct Facts {
  Place place = Place::kSeal;
  event::Salt salt = event::Salt::kNone;
  // All that was published with it has been stored. Of an outbox row: it has been published.
  bool is_settled = true;
  bool is_orphaned = false;
  bool is_archived = false;         // the store says so of its copy
  bool is_erased = false;           // it says so; Grounds judges that
  bool lacks_erasure = false;       // it names one that the trail does not have sealed
  bool names_other_source = false;  // its text does, than the one that it is stored under
  bool has_kept_row = false;        // it should: it is a schema or an admin event
  std::int64_t origin = 0;  // a hash of the seal's topic, or the number of the archive's file
  Timestamp at;             // of the seal, or else of the event
  crypto::Hash digest{};
  crypto::Hash values{};  // the digest of values, unless capture has salted it
};

struct Evidence : Facts {
  std::string flaw;  // what is wrong with the copy, whatever the seals say
};

struct EventKey {
  std::string source;
  event::Uuid id{};

  auto operator<=>(const EventKey&) const = default;
};

struct Problem {
  std::string kind;
  std::string source;
  std::string subject;  // an event's id, or a place in a chain
  std::string detail;

  [[nodiscard]] json::Object as_json() const {
    return {{"kind", kind}, {"source", source}, {"subject", subject}, {"detail", detail}};
  }
};

std::int64_t topic_hash(std::string_view topic);
Evidence evidence_in(const event::Seal& seal, const event::SealEntry& entry, bool is_settled);

class Inspector {
 public:
  Evidence of_stored(const store::StoredEvent& stored, std::int64_t settled_revision);
  // `key` is set to what the text says, as far as that can be read.
  Evidence of_archived(std::string_view text, EventKey& key);
  Evidence of_outbox(std::span<const event::Field> fields);

 private:
  std::optional<store::Record> parse(std::string_view text, Evidence& evidence);
  void take_digests(Evidence& evidence);

  Timestamp now_ = current_time();
  store::RecordParser parser_;
  event::Digester digester_;
};

}  // namespace tupletrail::seals
