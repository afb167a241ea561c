// Small helpers for text.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace tupletrail {

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);
std::string hex(std::string_view bytes);

// The candidate that `word` is most likely a misspelling of, if any is close.
std::optional<std::string> nearest(std::string_view word, std::span<const std::string> candidates);

}  // namespace tupletrail
