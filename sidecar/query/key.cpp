#include "query/key.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "clients/http/refusal.hpp"
#include "clients/postgres/sql.hpp"
#include "base/json_object.hpp"
#include "base/json_string.hpp"
#include "base/text.hpp"

namespace tupletrail::api {
namespace {

using event::JsonObject;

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
    return event::json_string(lower_case(trimmed(value.text)));
  }
  if (type == "text" || type.starts_with("character") || type.ends_with("citext")) {
    return event::json_string(value.text);
  }
  if (type == "boolean" && (value.text == "true" || value.text == "false")) {
    return value.text;
  }
  return as_number(value.text).value_or(value.json);
}

Value bare_value(std::string_view typed) {
  const std::string wrapped = fmt::format(R"({{"":{}}})", typed);
  const auto object = typed.starts_with('"') ? JsonObject::parse(wrapped) : std::nullopt;
  const std::string text(object && object->members().size() == 1 ? object->text("") : typed);
  return {event::json_string(text), text};
}

// Nothing if `typed` is no key of this shape.
std::optional<std::vector<Value>> values_in(const KeyShape& shape, std::string_view typed,
                                            const std::optional<JsonObject>& object) {
  if (shape.columns.size() != (object ? object->members().size() : 1)) {
    return std::nullopt;
  }
  if (!object) {
    return std::vector{bare_value(typed)};
  }
  std::vector<Value> values;
  for (const KeyColumn& column : shape.columns) {
    if (object->json(column.name).empty()) {
      return std::nullopt;
    }
    values.push_back({std::string(object->json(column.name)), object->text(column.name)});
  }
  return values;
}

Key make_key(const KeyShape& shape, const std::vector<Value>& values, bool convert) {
  Key key{.table_id = shape.table_id, .json = "", .values = {}};
  for (std::size_t index = 0; index < values.size(); ++index) {
    const KeyColumn& column = shape.columns[index];
    key.values.push_back(convert ? as_type(values[index], column.type) : values[index].json);
    key.json += (index > 0 ? "," : "") + event::json_string(column.name) + ":" + key.values.back();
  }
  key.json = "{" + key.json + "}";
  return key;
}

bool same_table(const KeyShape& one, const KeyShape& other) {
  return one.table_id == other.table_id && one.source == other.source;
}

void add_era(std::span<const KeyShape> shapes, const KeyShape& matched,
             const std::vector<Value>& values, std::vector<Key>& keys) {
  for (const KeyShape& shape : shapes) {
    if (same_table(shape, matched) && shape.era == matched.era &&
        shape.columns.size() == values.size()) {
      keys.push_back(make_key(shape, values, true));
      if (Key as_given = make_key(shape, values, false); as_given.json != keys.back().json) {
        keys.push_back(std::move(as_given));
      }
    }
  }
}

}  // namespace

bool is_key_object(std::string_view typed) {
  return trimmed(typed).starts_with('{');
}

std::vector<Key> spell_key(std::string_view typed, std::span<const KeyShape> shapes) {
  const auto object = is_key_object(typed) ? JsonObject::parse(typed) : std::nullopt;
  if (is_key_object(typed) && !object) {
    throw bad_request(
        R"(key: expected JSON such as {"id":42}, or the value of a key of one column)");
  }
  std::vector<Key> keys;
  const KeyShape* matched = nullptr;
  for (const KeyShape& shape : shapes) {
    if (matched != nullptr && same_table(*matched, shape)) {
      continue;
    }
    if (const auto values = values_in(shape, typed, object)) {
      matched = &shape;
      add_era(shapes, shape, *values, keys);
    }
  }
  return keys;
}

}  // namespace tupletrail::api
