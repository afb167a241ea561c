#include "collect/seals/evidence.hpp"

#include <fmt/core.h>

#include "store/subject.hpp"

namespace tupletrail::seals {

std::string_view name_of(Place place) {
  return place == Place::kArchive ? "archive" : place == Place::kOutbox ? "outbox" : "store";
}

std::int64_t topic_hash(std::string_view topic) {
  return static_cast<std::int64_t>(std::hash<std::string_view>()(topic));
}

Evidence evidence_in(const event::Seal& seal, const event::SealEntry& entry, bool is_settled) {
  Evidence evidence;
  evidence.salt = entry.has_late_salt ? event::Salt::kLate : event::Salt::kCaptured;
  evidence.is_settled = is_settled;
  evidence.origin = topic_hash(seal.topic);
  evidence.at = seal.at;
  evidence.digest = entry.digest;
  return evidence;
}

Evidence Inspector::of_stored(const store::StoredEvent& stored, std::int64_t settled_revision) {
  Evidence evidence;
  evidence.place = Place::kStore;
  evidence.is_settled = stored.revision <= settled_revision;
  evidence.is_orphaned = stored.orphaned;
  evidence.at = stored.at;
  if (const auto record = parse(stored.text, evidence)) {
    // Readers get the text.
    evidence.at = std::max(evidence.at, record->at);
    evidence.names_other_source = record->source != stored.source;
    evidence.has_kept_row = record->op == "schema" || record->op == "admin";
    if (const std::string_view column = stored.differing_column(*record); !column.empty()) {
      evidence.flaw = fmt::format("its column {} does not say what its text says", column);
    }
  }
  return evidence;
}

Evidence Inspector::of_archived(std::string_view text, EventKey& key) {
  Evidence evidence;
  evidence.place = Place::kArchive;
  if (const auto record = parse(text, evidence)) {
    key = {std::string(record->source), record->id};
    evidence.at = record->at;
  } else {
    key.source = store::source_of(text);
  }
  return evidence;
}

Evidence Inspector::of_outbox(std::span<const event::Field> fields) {
  Evidence evidence;
  evidence.place = Place::kOutbox;
  digester_.read(fields);
  take_digests(evidence);
  return evidence;
}

std::optional<store::Record> Inspector::parse(std::string_view text, Evidence& evidence) try {
  const store::Record record = parser_.parse(text, now_);
  if (record.kind != store::Record::Kind::kEvent) {
    throw store::InvalidRecord("it is not a whole event");
  }
  digester_.read(text);
  take_digests(evidence);
  // The API adds this field, so the digest leaves it out.
  if (!digester_.field("orphaned").empty()) {
    evidence.flaw = "its text calls it orphaned";
  }
  return record;
} catch (const store::InvalidRecord& error) {
  evidence.flaw = error.what();
  return std::nullopt;
}

void Inspector::take_digests(Evidence& evidence) try {
  evidence.salt = digester_.salt();
  evidence.is_erased = digester_.is_erased();
  if (evidence.salt != event::Salt::kCaptured) {
    evidence.values = digester_.digest_of_values();
  }
  if (evidence.salt != event::Salt::kNone) {
    evidence.digest = digester_.digest();
  }
} catch (const event::Undigestible& error) {
  evidence.flaw = error.what();
}

}  // namespace tupletrail::seals
