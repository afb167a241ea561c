// Output for people.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tupletrail {

enum class Style : std::uint8_t {
  kPlain = 0,
  kBold = 1,
  kFaint = 2,
  kRed = 31,
  kGreen = 32,
  kYellow = 33,
  kCyan = 36
};

class Palette {
 public:
  explicit Palette(bool colour) : colour_(colour) {}

  // Colour if standard output is a terminal and NO_COLOR is not set.
  static Palette detect();

  // The text, made printable, in that style.
  std::string operator()(Style style, std::string_view text) const;

 private:
  bool colour_;
};

// Whether the file is a terminal that understands escape sequences.
bool is_terminal(int fd);

// Writes to standard output and flushes. Throws if that fails, as on a full disk.
void print(std::string_view text);

}  // namespace tupletrail
