#include "forward/position.hpp"

#include <nlohmann/json.hpp>
#include <stdexcept>

#include "base/text.hpp"

namespace tupletrail::forward {
namespace {

constexpr int kFormat = 1;

std::optional<Position> read_fields(const nlohmann::json& json) {
  const auto system_id = parse_number<std::uint64_t>(json.at("system_id").get<std::string>());
  const auto refill_lsn = parse_lsn(json.at("refill_lsn").get<std::string>());
  const auto lsn = parse_lsn(json.at("lsn").get<std::string>());
  const auto commit_lsn = parse_lsn(json.at("commit_lsn").get<std::string>());
  if (!system_id || !refill_lsn || !lsn || !commit_lsn) {
    return std::nullopt;
  }
  return Position{
      .system_id = *system_id,
      .timeline = json.at("timeline"),
      .generation = json.at("generation"),
      .publication = json.at("publication"),
      .refilling = json.at("refilling"),
      .refill_lsn = *refill_lsn,
      .lsn = *lsn,
      .commit = {*commit_lsn, from_unix_microseconds(json.at("commit_time_us"))},
      .events = json.at("events"),
      .watermark = json.at("watermark"),
      .last_event = {json.at("last_seq"), from_unix_microseconds(json.at("last_at_us"))}};
}

}  // namespace

std::string position_text(const Position& position) {
  return nlohmann::ordered_json{
      {"v", kFormat},
      {"system_id", std::to_string(position.system_id)},
      {"timeline", position.timeline},
      {"generation", position.generation},
      {"publication", position.publication},
      {"refilling", position.refilling},
      {"refill_lsn", lsn_text(position.refill_lsn)},
      {"lsn", lsn_text(position.lsn)},
      {"commit_lsn", lsn_text(position.commit.lsn)},
      {"commit_time_us", position.commit.time.time_since_epoch().count()},
      {"events", position.events},
      {"watermark", position.watermark},
      {"last_seq", position.last_event.seq},
      {"last_at_us", position.last_event.at.time_since_epoch().count()},
  }
      .dump();
}

std::optional<Position> parse_position(std::string_view text) {
  try {
    const auto json = nlohmann::json::parse(text);
    if (json.at("v").get<int>() > kFormat) {
      throw std::runtime_error(
          "the position in Kafka was written by a later version of tupletrail; run that version");
    }
    return read_fields(json);
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace tupletrail::forward
