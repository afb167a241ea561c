#include "event/tags.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include "base/json.hpp"
#include "base/json_object.hpp"
#include "base/json_text.hpp"

namespace tupletrail::event {
namespace {

constexpr std::size_t kLongestTagName = 63;
// More than a double has. Beyond it, a few bytes could ask for any number of zeros.
constexpr int kLargestExponent = 400;

// As numeric prints it: without an exponent, and without a sign on zero.
std::string plain_number(std::string_view json) {
  const std::size_t sign = json.starts_with('-') ? 1 : 0;
  const std::size_t end = std::min(json.find_first_of("eE"), json.size());
  int exponent = 0;
  if (end < json.size()) {
    const std::string_view text =
        json.substr(end + (json.substr(end + 1).starts_with('+') ? 2 : 1));
    if (std::from_chars(text.begin(), text.end(), exponent).ec != std::errc() ||
        exponent > kLargestExponent || exponent < -kLargestExponent) {
      return std::string(json);
    }
  }
  std::string digits(json.substr(sign, end - sign));
  std::size_t point = std::min(digits.find('.'), digits.size());
  digits.erase(point, 1);
  if (exponent < 0) {
    digits.insert(0, -exponent, '0');
  } else {
    point += exponent;
    digits.resize(std::max(digits.size(), point), '0');
  }
  const std::size_t first = digits.find_first_not_of('0');
  if (point < digits.size()) {
    digits.insert(point, 1, '.');
  }
  digits.erase(0, std::min(first, point - 1));
  return sign > 0 && first != std::string::npos ? "-" + digits : digits;
}

}  // namespace

std::optional<std::string> tag_text(std::string_view json) {
  if (json.starts_with('"')) {
    return json::unquoted(json);
  }
  if (json == "true" || json == "false") {
    return std::string(json);
  }
  return json.find_first_of("-0123456789") == 0 ? std::optional(plain_number(json)) : std::nullopt;
}

Tags read_tags(std::string_view object) {
  Tags tags;
  const auto parsed = object.empty() ? std::nullopt : json::ParsedObject::parse(object);
  if (!parsed) {
    return tags;
  }
  // Of two with one name the last counts, as in jsonb.
  for (const auto& [name, json] : parsed->members()) {
    if (auto text = tag_text(json)) {
      tags[name] = std::move(*text);
    } else {
      tags.erase(name);
    }
  }
  return tags;
}

bool is_tag_name(std::string_view name) {
  return !name.empty() && name.size() <= kLongestTagName &&
         name.find('=') == std::string_view::npos;
}

Tags parse_tags(const std::vector<std::string>& typed) {
  if (typed.size() > kMostTags) {
    throw std::invalid_argument(fmt::format("a table has at most {} tags", kMostTags));
  }
  Tags tags;
  for (const std::string& pair : typed) {
    const std::size_t equals = pair.find('=');
    const std::string name = pair.substr(0, equals);
    if (equals == std::string::npos || !is_tag_name(name)) {
      throw std::invalid_argument(
          fmt::format("expected name=value, such as tenant_id=42, with a name of 1 to {} bytes",
                      kLongestTagName));
    }
    const std::string value = pair.substr(equals + 1);
    if (tags.emplace(name, value).first->second != value) {
      throw std::invalid_argument(
          fmt::format(R"("{}" is given two values, and every tag must match)", name));
    }
  }
  return tags;
}

std::vector<std::string> tag_pairs(const Tags& tags) {
  std::vector<std::string> pairs;
  pairs.reserve(tags.size());
  for (const auto& [name, value] : tags) {
    pairs.push_back(fmt::format("{}={}", name, value));
  }
  return pairs;
}

std::string tags_json(const Tags& tags) {
  json::Object object;
  for (const auto& [name, value] : tags) {
    object.add(name, value);
  }
  return object.text();
}

}  // namespace tupletrail::event
