#include "source/config.hpp"

#include "base/text.hpp"
#include "config/readers.hpp"

namespace tupletrail {
namespace {

std::string source_name(const Value& value) {
  constexpr std::string_view kWhat =
      "a name of up to 52 ASCII letters, digits, dots, dashes and underscores";
  std::string name = value.text(kWhat);
  if (!is_made_of(lower_case(name), kTopicLetters, kLongestSourceName)) {
    value.expected(kWhat);
  }
  return name;
}

}  // namespace

ConfigKeys source_keys(SourceConfig& source) {
  return {{"source.name", [&](const Value& v) { source.name = source_name(v); }},
          {"source.postgres", [&](const Value& v) { source.postgres = read_conninfo(v); }}};
}

}  // namespace tupletrail
