// Takes text apart from its front.
#pragma once

#include <algorithm>
#include <charconv>
#include <string_view>

namespace tupletrail {

class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool skip(std::string_view one_of) {
    const bool found = !rest_.empty() && one_of.find(rest_.front()) != std::string_view::npos;
    rest_.remove_prefix(found ? 1 : 0);
    return found;
  }

  std::string_view digits() {
    const auto* end = std::ranges::find_if(rest_, [](char c) { return c < '0' || c > '9'; });
    const std::string_view run(rest_.begin(), end);
    rest_.remove_prefix(run.size());
    return run;
  }

  // Exactly `width` digits that are at most `most`.
  bool field(std::size_t width, int most, int& value) {
    const std::string_view run = digits();
    std::from_chars(run.begin(), run.end(), value);
    return run.size() == width && value <= most;
  }

  [[nodiscard]] std::string_view rest() const { return rest_; }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }

 private:
  std::string_view rest_;
};

}  // namespace tupletrail
