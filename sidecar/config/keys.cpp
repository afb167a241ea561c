#include "config/keys.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace tupletrail {
namespace {

// The keys and sections that belong directly under `section`, which is empty for the top.
std::vector<std::string> names_under(const std::string& section, const ConfigKeys& keys) {
  const std::string prefix = section.empty() ? "" : section + ".";
  std::vector<std::string> names;
  for (const ConfigKey& key : keys) {
    if (key.path.starts_with(prefix)) {
      const std::string rest = key.path.substr(prefix.size());
      names.push_back(rest.substr(0, rest.find('.')));
    }
  }
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

// Where a key belongs that is spelled right and indented wrong.
std::optional<std::string> home_of(const std::string& name, const ConfigKeys& keys) {
  for (const std::string& section : names_under("", keys)) {
    if (section == name) {
      return "at the top level";
    }
    if (std::ranges::count(names_under(section, keys), name) > 0) {
      return fmt::format(R"(directly under "{}")", section);
    }
  }
  return std::nullopt;
}

}  // namespace

KeysRead read_keys(const Value& section, const ConfigKeys& keys) {
  KeysRead given;
  given.read(section, "", keys);
  return given;
}

void KeysRead::read(const Value& section, const std::string& path, const ConfigKeys& keys) {
  const std::vector<std::string> known = names_under(path, keys);
  for (const Value& value : section.entries()) {
    if (std::ranges::count(known, value.key()) == 0) {
      if (const auto home = home_of(value.key(), keys)) {
        value.fail(fmt::format("unknown key here; it belongs {}", *home));
      }
      refuse_unknown_key(section, value, known);
    }
    const std::string inner = path.empty() ? value.key() : path + "." + value.key();
    lines_[inner] = value.line();
    if (const auto key = std::ranges::find(keys, inner, &ConfigKey::path); key != keys.end()) {
      key->read(value);
    } else {
      read(value, inner, keys);
    }
  }
}

void KeysRead::require(const std::string& section, const std::string& key,
                       std::string_view what) const {
  if (!has(section + "." + key)) {
    throw yaml::Error(has(section) ? line(section) : 1,
                      fmt::format("{}.{}: missing; expected {}", section, key, what));
  }
}

void require_value(const Value& section, std::string_view key, const std::string& value) {
  if (value.empty()) {
    throw yaml::Error(section.line(), fmt::format("{}.{}: missing", section.path(), key));
  }
}

void refuse_unknown_key(const Value& section, const Value& value,
                        const std::vector<std::string>& known) {
  if (const auto suggestion = nearest(value.key(), known)) {
    value.fail(fmt::format(R"(unknown key; did you mean "{}"?)", *suggestion));
  }
  const std::string problem =
      fmt::format("unknown key; expected one of {}", fmt::join(known, ", "));
  if (value.is_blank() && !section.path().empty()) {
    // It may be the rest of a password that YAML cut at a comma.
    throw yaml::Error(value.line(), section.path() + ": " + problem);
  }
  value.fail(problem);
}

}  // namespace tupletrail
