// A YAML document as a plain tree that knows its line numbers.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace tupletrail::yaml {

enum class Kind : std::uint8_t { kNothing, kText, kList, kMap };

struct Node {
  Kind kind = Kind::kNothing;
  int line = 1;     // of its key, if it has one
  std::string key;  // in a map
  std::string text;
  std::vector<Node> children;  // in the file's order, repeated keys included
};

// The message never quotes a value, which may be a secret.
class Error : public std::runtime_error {
 public:
  Error(int line, const std::string& message) : std::runtime_error(message), line_(line) {}
  int line() const { return line_; }

 private:
  int line_;
};

Node parse(const std::string& text);

}  // namespace tupletrail::yaml
