#include "collect/mirror/config.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace tupletrail {
namespace {

constexpr std::size_t kLongestNamePart = 30;

bool is_target(std::string text) {
  for (const std::string_view field : {"{source}", "{schema}", "{table}"}) {
    for (auto at = text.find(field); at != std::string::npos; at = text.find(field)) {
      text.replace(at, field.size(), "x");
    }
  }
  return std::ranges::count(text, '.') == 1 && !text.starts_with('.') && !text.ends_with('.') &&
         text.find_first_of("{}\"") == std::string::npos;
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

std::string read_name_part(const Value& value) {
  constexpr std::string_view kWhat = "up to 30 lower-case letters, digits and underscores";
  std::string text = value.text(kWhat);
  if (!is_made_of(text, "abcdefghijklmnopqrstuvwxyz0123456789_", kLongestNamePart)) {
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

}  // namespace

ConfigKeys mirror_keys(MirrorConfig& mirror) {
  return {
      {"mirror.tables", [&](const Value& v) { mirror.tables = read_mirror_tables(v); }},
      {"mirror.retention", [&](const Value& v) { mirror.retention = v.duration("1d", "36500d"); }},
      {"mirror.target", [&](const Value& v) { mirror.target = read_mirror_target(v); }},
      {"mirror.audit_suffix", [&](const Value& v) { mirror.audit_suffix = read_name_part(v); }},
      {"mirror.column_prefix", [&](const Value& v) { mirror.column_prefix = read_name_part(v); }}};
}

}  // namespace tupletrail
