#include "query/key.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "base/json.hpp"
#include "base/json_object.hpp"
#include "base/json_text.hpp"
#include "base/text.hpp"
#include "clients/http/refusal.hpp"
#include "clients/postgres/sql.hpp"

namespace tupletrail::query {
namespace {

struct Value {
  std::string json;
  std::string text;  // without a string's quotes
};

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

// The JSON number that `text` means, as in "007" or " 1.50".
std::optional<std::string> as_number(std::string_view text) {
  text = trimmed(text);
  const std::string sign = text.starts_with('-') ? "-" : "";
  text.remove_prefix(sign.size());
  const std::size_t point = std::min(text.find('.'), text.size());
  if (!is_digits(text.substr(0, point)) ||
      (point < text.size() && !is_digits(text.substr(point + 1)))) {
    return std::nullopt;
  }
  return sign + std::string(text.substr(std::min(text.find_first_not_of('0'), point - 1)));
}

// The value as a column of that type would hold it. The type may be a domain
// or unknown, so whatever is not plainly text is tried as a number.
std::string as_type(const Value& value, std::string_view type) {
  if (value.json == "null" || value.json.starts_with('{') || value.json.starts_with('[')) {
    return value.json;
  }
  if (type == "uuid") {
    return json::quoted(lower_case(trimmed(value.text)));
  }
  if (type == "text" || type.starts_with("character") || type.ends_with("citext")) {
    return json::quoted(value.text);
  }
  if (type == "boolean" && (value.text == "true" || value.text == "false")) {
    return value.text;
  }
  return as_number(value.text).value_or(value.json);
}

Value bare_value(std::string_view typed) {
  const std::string wrapped = fmt::format(R"({{"":{}}})", typed);
  const auto object = typed.starts_with('"') ? json::ParsedObject::parse(wrapped) : std::nullopt;
  const std::string text(object && object->members().size() == 1 ? object->text("") : typed);
  return {json::quoted(text), text};
}

// Nothing if `typed` is no key of this definition.
std::optional<std::vector<Value>> values_in(const KeyDefinition& definition, std::string_view typed,
                                            const std::optional<json::ParsedObject>& object) {
  if (definition.columns.size() != (object ? object->members().size() : 1)) {
    return std::nullopt;
  }
  if (!object) {
    return std::vector{bare_value(typed)};
  }
  std::vector<Value> values;
  for (const KeyColumn& column : definition.columns) {
    if (object->json(column.name).empty()) {
      return std::nullopt;
    }
    values.push_back({std::string(object->json(column.name)), object->text(column.name)});
  }
  return values;
}

Key make_key(const KeyDefinition& definition, const std::vector<Value>& values, bool convert) {
  Key key{.table_id = definition.table_id, .json = "", .values = {}};
  json::Object object;
  for (std::size_t index = 0; index < values.size(); ++index) {
    const KeyColumn& column = definition.columns[index];
    key.values.push_back(convert ? as_type(values[index], column.type) : values[index].json);
    object.add(column.name, json::Value::raw(key.values.back()));
  }
  key.json = object.text();
  return key;
}

bool same_table(const KeyDefinition& one, const KeyDefinition& other) {
  return one.table_id == other.table_id && one.source == other.source;
}

void add_spellings(std::span<const KeyDefinition> definitions, const KeyDefinition& matched,
                   const std::vector<Value>& values, std::vector<Key>& keys) {
  for (const KeyDefinition& definition : definitions) {
    if (same_table(definition, matched) && definition.version == matched.version &&
        definition.columns.size() == values.size()) {
      keys.push_back(make_key(definition, values, true));
      if (Key as_given = make_key(definition, values, false); as_given.json != keys.back().json) {
        keys.push_back(std::move(as_given));
      }
    }
  }
}

}  // namespace

bool is_key_object(std::string_view typed) {
  return trimmed(typed).starts_with('{');
}

std::vector<Key> spell_key(std::string_view typed, std::span<const KeyDefinition> definitions) {
  const auto object = is_key_object(typed) ? json::ParsedObject::parse(typed) : std::nullopt;
  if (is_key_object(typed) && !object) {
    throw http::bad_request(
        R"(key: expected JSON such as {"id":42}, or the value of a key of one column)");
  }
  std::vector<Key> keys;
  const KeyDefinition* matched = nullptr;
  for (const KeyDefinition& definition : definitions) {
    if (matched != nullptr && same_table(*matched, definition)) {
      continue;
    }
    if (const auto values = values_in(definition, typed, object)) {
      matched = &definition;
      add_spellings(definitions, definition, *values, keys);
    }
  }
  return keys;
}

}  // namespace tupletrail::query
