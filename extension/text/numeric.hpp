#pragma once

#include <cstddef>
#include <string_view>

namespace tupletrail::pure {

// A view of a numeric as PostgreSQL stores it (pg_upgrade keeps that format fixed), without its
// length header. It may be unaligned.
class StoredNumeric {
 public:
  explicit StoredNumeric(std::string_view bytes);

  [[nodiscard]] size_t max_json_length() const;

  // Every digit as a JSON number; NaN and the infinities as strings.
  char* write_json(char* out) const;

 private:
  [[nodiscard]] unsigned group(int index) const;

  std::string_view special_;
  std::string_view groups_;  // base-10000 digits, the most significant first
  int weight_ = 0;           // the power of 10000 of the first group
  int scale_ = 0;            // decimal digits after the point
  bool negative_ = false;
};

}  // namespace tupletrail::pure
