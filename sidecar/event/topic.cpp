#include "event/topic.hpp"

#include <fmt/core.h>

#include <vector>

#include "base/digest.hpp"

namespace tupletrail::event {
namespace {

constexpr std::string_view kSchema = "{schema}";
constexpr std::string_view kTable = "{table}";
constexpr std::size_t kSpareHashDigits = 8;
constexpr std::string_view kPositionPrefix = "tupletrail.position.";

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

bool is_name_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9') || letter == '-' || letter == '_';
}

std::string legal_name(std::string_view name) {
  std::string legal;
  for (const char letter : name) {
    const bool continues_character = (static_cast<unsigned char>(letter) & 0xc0U) == 0x80U;
    if (!continues_character) {
      legal += is_name_letter(letter) ? letter : '_';
    }
  }
  return legal;
}

}  // namespace

TopicTemplate::TopicTemplate(std::string_view pattern, std::string_view source)
    : pattern_(replace_all(std::string(pattern), "{source}", source)) {}

bool TopicTemplate::varies() const {
  return pattern_.find('{') != std::string::npos;
}

std::string TopicTemplate::expand(std::string_view schema, std::string_view table) const {
  return replace_all(replace_all(pattern_, kSchema, legal_name(schema)), kTable, legal_name(table));
}

std::string TopicTemplate::spare(std::string_view schema, std::string_view table) const {
  if (!varies()) {
    return {};
  }
  const std::string hash = crypto::sha256_hex(expand(schema, table)).substr(0, kSpareHashDigits);
  return pattern_.find(kTable) != std::string::npos
             ? expand(schema, fmt::format("{}-{}", table, hash))
             : expand(fmt::format("{}-{}", schema, hash), table);
}

bool TopicTemplate::matches(std::string_view topic) const {
  const std::string glob = replace_all(replace_all(pattern_, kSchema, "*"), kTable, "*");
  // reached[n]: the letters of the glob so far can stand for the first n letters of the topic.
  std::vector<bool> reached(topic.size() + 1);
  reached[0] = true;
  for (const char wanted : glob) {
    std::vector<bool> next(reached.size());
    for (std::size_t n = 0; n < topic.size(); ++n) {
      next[n + 1] = wanted == '*' ? (reached[n] || next[n]) && is_name_letter(topic[n])
                                  : reached[n] && topic[n] == wanted;
    }
    reached = next;
  }
  return reached.back() && !topic.starts_with(kPositionPrefix);
}

std::string notices_topic(std::string_view source) {
  return fmt::format("tupletrail.notices.{}", source);
}

std::string position_topic(std::string_view source, std::string_view forwarder) {
  return fmt::format("{}{}.{}", kPositionPrefix, source, forwarder);
}

// A forwarder's name has no dot.
std::optional<PositionOwner> position_owner(std::string_view topic) {
  const std::size_t dot = topic.rfind('.');
  if (!topic.starts_with(kPositionPrefix) || dot <= kPositionPrefix.size()) {
    return std::nullopt;
  }
  return PositionOwner{
      .source = std::string(topic.substr(kPositionPrefix.size(), dot - kPositionPrefix.size())),
      .forwarder = std::string(topic.substr(dot + 1))};
}

std::string transactional_id_prefix(std::string_view source, std::string_view forwarder) {
  return fmt::format("tupletrail.{}.{}-", source, forwarder);
}

}  // namespace tupletrail::event
