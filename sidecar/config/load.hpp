#pragma once

#include <string>
#include <string_view>

#include "cli/config.hpp"

namespace tupletrail {

// The sections that a command cannot do without. Whatever else is in the file is checked too.
struct Needs {
  bool source = false;
  bool kafka = false;
  bool store = false;
  bool store_or_source = false;
  bool search = false;
  bool archive = false;
};

// Both throw a UsageError that starts with the file's name and the line.
Config load_config(const std::string& file, Needs needs);
Config parse_config(const std::string& text, const std::string& file, Needs needs);

// What kafka.topic and --topic accept, and the same in words.
bool is_topic_template(std::string_view topic);
inline constexpr std::string_view kTopicTemplateRule =
    "up to 249 ASCII letters, digits, dots, dashes and underscores, where {source}, {schema} and "
    "{table} "
    "may stand for some";

}  // namespace tupletrail
