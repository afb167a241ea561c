#include "config/value.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <stdexcept>

#include "base/quantity.hpp"
#include "base/text.hpp"
#include "config/variables.hpp"

namespace tupletrail {
namespace {

constexpr std::size_t kLongestShown = 80;

// A connection string or a password can land under any key, or in the key itself, through one
// slip of indentation or punctuation. So only what looks like neither is shown.
std::string found(const yaml::Node& node) {
  switch (node.kind) {
    case yaml::Kind::kNothing:
      return ", found nothing";
    case yaml::Kind::kList:
      return ", found a list";
    case yaml::Kind::kMap:
      return ", found keys";
    case yaml::Kind::kText:
      break;
  }
  const bool harmless = node.text.size() <= kLongestShown &&
                        node.text.find_first_of("=@\n") == std::string::npos &&
                        lower_case(node.text).find("password") == std::string::npos;
  return harmless ? fmt::format(R"(, found "{}")", node.text) : "";
}

std::string shown_key(const std::string& key) {
  const std::size_t end = std::min(key.find_first_of("=:@ \t\n"), kLongestShown);
  return end < key.size() ? key.substr(0, end + 1) + "..." : key;
}

}  // namespace

std::string Value::secret(std::string_view what) const {
  if (node_->kind != yaml::Kind::kText) {
    expected(what);
  }
  if (node_->text.find('\0') != std::string::npos) {
    fail("holds a zero byte");
  }
  try {
    return expand_variables(node_->text);
  } catch (const std::invalid_argument& error) {
    fail(error.what());
  }
}

std::string Value::text(std::string_view what) const {
  return std::string(trimmed(secret(what)));
}

int Value::integer(int least, int most) const {
  const std::string what = fmt::format("a whole number from {} to {}", least, most);
  const auto number = parse_integer(text(what));
  if (!number || *number < least || *number > most) {
    expected(what);
  }
  return static_cast<int>(*number);
}

bool Value::boolean() const {
  const std::string typed = word();
  if (typed == "true" || typed == "yes" || typed == "on" || typed == "1") {
    return true;
  }
  if (typed == "false" || typed == "no" || typed == "off" || typed == "0") {
    return false;
  }
  expected("true or false");
}

std::chrono::milliseconds Value::duration(std::string_view least, std::string_view most) const {
  const std::string what =
      fmt::format("a duration from {} to {}, such as 30s or 5 minutes", least, most);
  const auto duration = parse_duration(text(what));
  if (!duration || duration < parse_duration(least) || duration > parse_duration(most)) {
    expected(what);
  }
  return *duration;
}

std::vector<Value> Value::items() const {
  if (node_->kind != yaml::Kind::kList) {
    return {*this};
  }
  std::vector<Value> items;
  items.reserve(node_->children.size());
  for (const yaml::Node& child : node_->children) {
    items.emplace_back(child, path_);
  }
  return items;
}

std::vector<Value> Value::entries() const {
  if (node_->kind != yaml::Kind::kMap && !is_blank()) {
    fail("expected lines of the form `key: value`, with a space after the colon");
  }
  std::vector<Value> entries;
  std::map<std::string_view, int> first_lines;
  for (const yaml::Node& child : node_->children) {
    entries.emplace_back(child, (path_.empty() ? "" : path_ + ".") + shown_key(child.key));
    if (const auto [first, is_new] = first_lines.emplace(child.key, child.line); !is_new) {
      entries.back().fail(fmt::format("already set on line {}", first->second));
    }
  }
  return entries;
}

void Value::fail(std::string_view problem) const {
  throw yaml::Error(line(), fmt::format("{}{}{}", path_, path_.empty() ? "" : ": ", problem));
}

void Value::expected(std::string_view what) const {
  fail(fmt::format("expected {}{}", what, found(*node_)));
}

// "At-Least-Once" and "at least once" are both at_least_once.
std::string Value::word() const {
  std::string typed = node_->kind == yaml::Kind::kText ? lower_case(text("")) : "";
  std::ranges::replace_if(
      typed, [](char letter) { return letter == '-' || letter == ' '; }, '_');
  return typed;
}

std::size_t Value::index_among(const std::vector<std::string_view>& names) const {
  const auto match = std::ranges::find(names, word());
  if (match == names.end()) {
    expected(
        fmt::format("{} or {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back()));
  }
  return static_cast<std::size_t>(match - names.begin());
}

}  // namespace tupletrail
