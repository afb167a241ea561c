#include "base/terminal.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "base/printable.hpp"

namespace tupletrail {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

Palette Palette::detect() {
  return Palette(is_terminal(STDOUT_FILENO) && environment("NO_COLOR").empty());
}

std::string Palette::operator()(Style style, std::string_view text) const {
  if (!colour_ || style == Style::kPlain) {
    return printable(text);
  }
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(style), printable(text));
}

bool is_terminal(int fd) {
  return isatty(fd) != 0 && environment("TERM") != "dumb";
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "could not write to standard output");
  }
}

}  // namespace tupletrail
