#include "collect/checks/config_fields.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/text.hpp"
#include "config/keys.hpp"

namespace tupletrail::checks {
namespace {

constexpr std::size_t kLongestIdentifier = 63;
constexpr std::size_t kMostColumns = 100;
constexpr std::size_t kMostValues = 10000;

bool is_identifier(const std::string& name) {
  return !name.empty() && name.size() <= kLongestIdentifier && name.find('\0') == std::string::npos;
}

std::string unquoted_name(std::string name) {
  if (name.starts_with('"')) {
    name = name.substr(1, name.size() - 2);
    RE2::GlobalReplace(&name, R"("")", R"(")");
  }
  return name;
}

std::vector<Condition> for_columns(const Value& value, Condition (*make)(const std::string&)) {
  std::vector<Condition> conditions;
  for (const std::string& column : read_columns(value)) {
    conditions.push_back(make(column));
  }
  return conditions;
}

Condition with_text(const Value& section, const std::string& key, std::string_view what,
                    Condition (*make)(const std::string&, const std::string&)) {
  const Fields fields(section, {"column", key});
  const std::string column = read_column(fields.required("column"));
  const Value& text = fields.required(key);
  return made_from(text, [&] { return make(column, text.secret(what)); });
}

Condition read_one_of(const Value& section) {
  const Fields fields(section, {"column", "values"});
  const std::string column = read_column(fields.required("column"));
  const Value& list = fields.required("values");
  std::vector<std::string> values;
  for (const Value& item : list.items()) {
    values.push_back(item.secret("a list of values other than null, which needs no listing"));
  }
  if (values.size() > kMostValues) {
    list.fail(fmt::format("more than the limit of {} values", kMostValues));
  }
  return made_from(list, [&] { return one_of(column, values); });
}

Condition read_range(const Value& section) {
  const Fields fields(section, {"column", "min", "max"});
  const std::string column = read_column(fields.required("column"));
  return within(column, read_bounds(section, fields));
}

}  // namespace

Fields::Fields(const Value& section, const std::vector<std::string>& known) : section_(section) {
  if (!section.is_map()) {
    section.expected(fmt::format("keys among {}", fmt::join(known, ", ")));
  }
  entries_ = section.entries();
  for (const Value& value : entries_) {
    if (std::ranges::count(known, value.key()) == 0) {
      refuse_unknown_key(section, value, known);
    }
  }
}

const Value* Fields::find(std::string_view key) const {
  const auto found = std::ranges::find(entries_, key, &Value::key);
  return found == entries_.end() ? nullptr : &*found;
}

const Value& Fields::required(std::string_view key) const {
  const Value* value = find(key);
  if (value == nullptr) {
    section_.fail(fmt::format(R"("{}" is missing)", key));
  }
  return *value;
}

Table read_table(const Value& value) {
  constexpr std::string_view kWhat = "a table's name, such as orders or public.orders";
  static const RE2 qualified(R"re((?:("(?:[^"]|"")+"|[^".*]+)\.)?("(?:[^"]|"")+"|[^".*]+))re");
  Table table;
  if (RE2::FullMatch(value.text(kWhat), qualified, &table.schema, &table.name)) {
    table = {table.schema.empty() ? "public" : unquoted_name(table.schema),
             unquoted_name(table.name)};
  }
  if (!is_identifier(table.schema) || !is_identifier(table.name)) {
    value.expected(kWhat);
  }
  return table;
}

std::string read_column(const Value& value) {
  constexpr std::string_view kWhat = "a column's name";
  std::string name = value.text(kWhat);
  if (!is_identifier(name)) {
    value.expected(kWhat);
  }
  return name;
}

std::vector<std::string> read_columns(const Value& value) {
  std::vector<std::string> columns;
  for (const Value& item : value.items()) {
    const std::string column = read_column(item);
    if (std::ranges::count(columns, column) > 0) {
      item.fail(fmt::format(R"(column "{}" is listed twice)", column));
    }
    columns.push_back(column);
    if (columns.size() > kMostColumns) {
      value.fail(fmt::format("more than the limit of {} columns", kMostColumns));
    }
  }
  if (columns.empty()) {
    value.fail("expected at least one column");
  }
  return columns;
}

ColumnPairs read_column_pairs(const Value& value) {
  ColumnPairs pairs;
  if (!value.is_map()) {
    for (const std::string& column : read_columns(value)) {
      pairs.emplace_back(column, column);
    }
    return pairs;
  }
  if (value.entries().empty()) {
    value.fail("expected at least one column");
  }
  for (const Value& entry : value.entries()) {
    if (!is_identifier(entry.key())) {
      entry.fail("expected a column's name as the key");
    }
    pairs.emplace_back(entry.key(), read_column(entry));
  }
  return pairs;
}

std::string read_amount(const Value& value) {
  constexpr std::string_view kWhat = "a number that is not negative";
  std::string text = value.text(kWhat);
  if (value.key() == "percent" && text.ends_with('%')) {
    text = trimmed(text.substr(0, text.size() - 1));
  }
  if (!is_number(text) || text.starts_with('-') || text.starts_with('$')) {
    value.expected(kWhat);
  }
  return text;
}

Bounds read_bounds(const Value& section, const Fields& fields) {
  const auto bound = [&](std::string_view key) {
    const Value* value = fields.find(key);
    return value != nullptr ? value->text("a number or a date") : "";
  };
  return made_from(section, [&] { return Bounds(bound("min"), bound("max")); });
}

const std::vector<std::string>& condition_keys() {
  static const std::vector<std::string> keys{"not_null", "is_null", "not_empty",  "regex",
                                             "one_of",   "range",   "date_format"};
  return keys;
}

std::vector<Condition> read_condition(const Value& value) {
  const std::string& key = value.key();
  if (key == "regex") {
    return {with_text(value, "pattern", "a regular expression in quotes", matches)};
  }
  if (key == "date_format") {
    return {with_text(value, "format", "a format such as YYYY-MM-DD", dated_as)};
  }
  if (key == "one_of" || key == "range") {
    return {key == "one_of" ? read_one_of(value) : read_range(value)};
  }
  return for_columns(value, key == "not_empty" ? not_empty : key == "is_null" ? is_null : not_null);
}

std::vector<Condition> read_conditions(const Value& section) {
  const Fields fields(section, condition_keys());
  std::vector<Condition> all;
  for (const Value& value : fields.entries()) {
    const std::vector<Condition> more = read_condition(value);
    all.insert(all.end(), more.begin(), more.end());
  }
  if (all.empty()) {
    section.fail("expected at least one condition");
  }
  return all;
}

}  // namespace tupletrail::checks
