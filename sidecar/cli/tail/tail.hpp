#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/terminal.hpp"
#include "cli/config.hpp"

namespace tupletrail {

struct TailOptions {
  bool json = false;
  bool from_beginning = false;
  bool to_end = false;
  std::optional<std::int64_t> count;
  std::vector<std::string> tables;  // "table" or "schema.table"; empty for all
  std::vector<std::string> tags;    // name=value
  Palette palette = Palette::detect();
};

// Prints the events of kafka.topic.
int run_tail(const Config& config, const TailOptions& options);

}  // namespace tupletrail
