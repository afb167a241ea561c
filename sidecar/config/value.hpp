#pragma once

#include <chrono>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/yaml.hpp"

namespace tupletrail {

// One value of the configuration file, with its key's full path. Readers expand ${NAME}, and throw
// a yaml::Error that names the key and what was expected.
class Value {
 public:
  Value(const yaml::Node& node, std::string path) : node_(&node), path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  const std::string& key() const { return node_->key; }
  int line() const { return node_->line; }
  bool is_map() const { return node_->kind == yaml::Kind::kMap; }
  bool is_blank() const { return node_->kind == yaml::Kind::kNothing; }

  // Exactly as written, and never shown in a message.
  std::string secret(std::string_view expected) const;
  std::string text(std::string_view expected) const;
  int integer(int least, int most) const;
  bool boolean() const;
  std::chrono::milliseconds duration(std::string_view least, std::string_view most) const;

  template <typename Choice>
  Choice one_of(std::initializer_list<std::pair<std::string_view, Choice>> choices) const {
    std::vector<std::string_view> names;
    for (const auto& choice : choices) {
      names.push_back(choice.first);
    }
    return std::data(choices)[index_among(names)].second;
  }

  // A list's items. A single value counts as a list of one.
  std::vector<Value> items() const;
  // A map's entries, each with a different key. A blank counts as an empty map.
  std::vector<Value> entries() const;

  [[noreturn]] void fail(std::string_view problem) const;
  // Also says what was found, unless that may be a secret.
  [[noreturn]] void expected(std::string_view what) const;

 private:
  std::string word() const;
  std::size_t index_among(const std::vector<std::string_view>& names) const;

  const yaml::Node* node_;
  std::string path_;
};

}  // namespace tupletrail
