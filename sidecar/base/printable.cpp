#include "base/printable.hpp"

#include <fmt/core.h>

#include <cwchar>
#include <locale>

namespace tupletrail {
namespace {

constexpr char32_t kReplacement = 0xfffd;

struct Character {
  char32_t code;
  std::size_t bytes;
};

Character first_character(std::string_view text) {
  static const auto& utf8 =
      std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  const auto* from = reinterpret_cast<const char8_t*>(text.data());
  const char8_t* next = from;
  char32_t code = 0;
  char32_t* written = &code;
  std::mbstate_t state{};
  utf8.in(state, from, from + text.size(), next, &code, &code + 1, written);
  if (written == &code || (code >= 0xd800 && code <= 0xdfff)) {
    return {kReplacement, 1};
  }
  return {code, static_cast<std::size_t>(next - from)};
}

bool is_harmful(char32_t code) {
  const bool control = code < 0x20 || (code >= 0x7f && code <= 0x9f);
  const bool separates_or_reorders = code == 0x61c || code == 0x200e || code == 0x200f ||
                                     (code >= 0x2028 && code <= 0x202e) ||
                                     (code >= 0x2066 && code <= 0x2069);
  return control || separates_or_reorders || code == kReplacement;
}

std::string escape(char32_t code) {
  switch (code) {
    case '\n':
      return "\\n";
    case '\r':
      return "\\r";
    case '\t':
      return "\\t";
    default:
      return fmt::format("\\u{:04x}", static_cast<unsigned>(code));
  }
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    if (text.front() >= ' ' && text.front() <= '~') {
      result += text.front();
      text.remove_prefix(1);
      continue;
    }
    const auto [code, bytes] = first_character(text);
    if (is_harmful(code)) {
      result += escape(code);
    } else {
      result += text.substr(0, bytes);
    }
    text.remove_prefix(bytes);
  }
  return result;
}

}  // namespace tupletrail
