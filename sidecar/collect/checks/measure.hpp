// Numbers and moments, compared with every digit.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tupletrail::checks {

// Whether `text` is a finite number.
bool is_number(std::string_view text);

// Whether both are the same number, however they are written.
bool same_number(std::string_view one, std::string_view other);

// Nothing if one of the three is not a finite number. Any change from zero is too great.
std::optional<bool> changed_by_more_than(std::string_view before, std::string_view after,
                                         std::string_view percent);

// Inclusive bounds that are numbers, or else dates and times in ISO 8601.
class Bounds {
 public:
  Bounds() = default;
  // One of them may be empty. Throws std::invalid_argument.
  Bounds(std::string min, std::string max);

  // What is not of the bounds' kind, as NaN, is outside them.
  [[nodiscard]] bool contain(std::string_view text) const;
  [[nodiscard]] bool are_moments() const { return moments_; }
  [[nodiscard]] std::string words() const;  // "at least 1"

 private:
  std::string min_;
  std::string max_;
  bool moments_ = false;
};

}  // namespace tupletrail::checks
