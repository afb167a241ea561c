#include "collect/config.hpp"

#include <algorithm>

#include "config/load.hpp"
#include "config/value.hpp"

namespace tupletrail {
namespace {

constexpr std::size_t kLongestGroup = 249;
constexpr std::size_t kLongestNamePart = 30;

bool is_name_part(std::string_view text) {
  return !text.empty() &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
}

bool is_target(std::string text) {
  for (const std::string_view field : {"{source}", "{schema}", "{table}"}) {
    for (auto at = text.find(field); at != std::string::npos; at = text.find(field)) {
      text.replace(at, field.size(), "x");
    }
  }
  return std::ranges::count(text, '.') == 1 && !text.starts_with('.') && !text.ends_with('.') &&
         text.find_first_of("{}\"") == std::string::npos;
}

std::string pattern(const Value& value) {
  constexpr std::string_view kWhat = "a name, in which * stands for anything";
  std::string text = value.text(kWhat);
  if (text.empty()) {
    value.expected(kWhat);
  }
  return text;
}

MirrorChoice read_choice(const Value& item) {
  MirrorChoice choice;
  if (!item.is_map()) {
    choice.table = pattern(item);
    return choice;
  }
  for (const Value& value : item.entries()) {
    if (value.key() == "source") {
      choice.source = pattern(value);
    } else if (value.key() == "topic") {
      choice.topic = pattern(value);
    } else if (value.key() == "table") {
      choice.table = pattern(value);
    } else if (value.key() == "target") {
      choice.target = read_mirror_target(value);
    } else if (value.key() == "audit_table") {
      choice.audit_table = read_mirror_target(value);
    } else {
      value.fail("unknown key; expected one of source, topic, table, target, audit_table");
    }
  }
  if (!choice.target.empty() && choice.target == choice.audit_table) {
    item.fail("target and audit_table must be different tables");
  }
  return choice;
}

}  // namespace

std::string read_group(const Value& value) {
  constexpr std::string_view kWhat = "a consumer group's name, of up to 249 bytes";
  std::string group = value.text(kWhat);
  if (group.empty() || group.size() > kLongestGroup) {
    value.expected(kWhat);
  }
  return group;
}

std::vector<std::string> read_topics(const Value& value) {
  std::vector<std::string> topics;
  for (const Value& item : value.items()) {
    if (!is_topic_template(topics.emplace_back(item.text(kTopicTemplateRule)))) {
      item.expected(kTopicTemplateRule);
    }
  }
  if (topics.empty()) {
    value.fail("expected at least one topic");
  }
  return topics;
}

std::string read_mirror_target(const Value& value) {
  constexpr std::string_view kWhat =
      "schema.table without quotes, where {source}, {schema} and {table} may stand for parts";
  std::string target = value.text(kWhat);
  if (!is_target(target)) {
    value.expected(kWhat);
  }
  if (target.starts_with("trail.") || target.starts_with("pg_")) {
    value.fail("that schema is reserved; choose another");
  }
  return target;
}

std::string read_name_part(const Value& value) {
  constexpr std::string_view kWhat = "up to 30 lower-case letters, digits and underscores";
  std::string text = value.text(kWhat);
  if (!is_name_part(text) || text.size() > kLongestNamePart) {
    value.expected(kWhat);
  }
  return text;
}

std::vector<MirrorChoice> read_mirror_tables(const Value& value) {
  std::vector<MirrorChoice> choices;
  for (const Value& item : value.items()) {
    choices.push_back(read_choice(item));
  }
  if (choices.empty()) {
    value.fail("expected at least one table; leave the key out to mirror all");
  }
  return choices;
}

}  // namespace tupletrail
