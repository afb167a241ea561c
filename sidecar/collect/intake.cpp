#include "collect/intake.hpp"

#include "base/log.hpp"
#include "event/decode.hpp"
#include "store/offsets.hpp"
#include "store/parts.hpp"

namespace tupletrail::collect {

using Kind = store::Record::Kind;

Intake::Intake(postgres::Connection& connection, const std::string& span, State& state)
    : connection_(connection),
      state_(state),
      writer_(connection, span),
      dead_letters_(connection) {}

void Intake::add(const store::Place& place, std::string_view key, std::string_view value) try {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  const event::Decoded decoded = event::decode_value(
      value.substr(value.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0), decoded_);
  if (!decoded.is_event()) {
    throw store::InvalidRecord(decoded.problem);
  }
  const store::Record record = parser_.parse(decoded.json, current_time());
  if (record.kind == Kind::kEvent) {
    writer_.add(record, place);
  } else if (record.kind == Kind::kPart) {
    add_part(record, place);
  } else {
    add_refill(record, place);
  }
} catch (const store::InvalidRecord& error) {
  dead_letters_.add(place, error.what(), key, value);
}

void Intake::flush() {
  const store::Written written = writer_.flush();
  state_.events += written.stored;
  state_.repeats += written.repeats;
  state_.dead_letters += written.refused + dead_letters_.flush();
}

void Intake::add_part(const store::Record& part, const store::Place& place) {
  store::keep_part(connection_, part, place);
  if (part.part != part.parts) {
    return;
  }
  try {
    std::optional<std::string> text = store::join_parts(connection_, part.id, part.parts, place);
    if (!text) {
      return;
    }
    const store::Record whole = parser_.parse(*text, current_time());
    text.reset();
    if (whole.kind != Kind::kEvent || whole.id != part.id) {
      throw store::InvalidRecord("it is not an event with their id");
    }
    writer_.add(whole, place);
    flush();
    store::forget_parts(connection_, part.id, place);
  } catch (const store::InvalidRecord& error) {
    state_.dead_letters += store::give_up_parts(
        connection_, part.id, fmt::format("with the parts joined, {}", error.what()));
  }
}

void Intake::add_refill(const store::Record& refill, const store::Place& place) {
  flush();
  expect_repeats();
  const std::int64_t flagged =
      refill.diverged ? store::note_divergence(connection_, refill, place) : 0;
  if (flagged > 0) {
    log::warn(
        "source {} has lost history; {} events from topic {}, partition {} count as orphaned "
        "unless they come again",
        refill.source, flagged, place.topic, place.partition);
  }
}

}  // namespace tupletrail::collect
