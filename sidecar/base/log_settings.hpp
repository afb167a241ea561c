#pragma once

#include <cstdint>

namespace tupletrail::log {

enum class Level : std::uint8_t { kDebug, kInfo, kWarning, kError };
enum class Format : std::uint8_t { kText, kJson };

struct Settings {
  Level level = Level::kInfo;
  Format format = Format::kText;
};

}  // namespace tupletrail::log
