#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace tupletrail {

struct Metric {
  enum class Kind : std::uint8_t { kGauge, kCounter };

  Kind kind = Kind::kGauge;
  std::string name;  // without "tupletrail_"
  std::string help;
  double value = 0;
  std::map<std::string, std::string> labels = {};
};

}  // namespace tupletrail
