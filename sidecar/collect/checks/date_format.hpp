#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace tupletrail::checks {

// A way to write a date or a time, in the patterns of PostgreSQL's to_char: "DD/MM/YYYY HH24:MI".
class DateFormat {
 public:
  // Throws std::invalid_argument.
  explicit DateFormat(std::string_view pattern);

  // Whether all of `text` is written so, and the calendar has that day.
  [[nodiscard]] bool accepts(std::string_view text) const;

  struct Field;

 private:
  struct Part {
    const Field* field;  // null for a literal
    std::string literal;
  };

  std::size_t add_part(std::string_view rest);

  std::vector<Part> parts_;
};

}  // namespace tupletrail::checks
