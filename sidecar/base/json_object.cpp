#include "base/json_object.hpp"

#include <simdjson.h>

#include <algorithm>

namespace tupletrail::json {
namespace {

namespace ondemand = simdjson::ondemand;

ondemand::parser& parser() {
  thread_local ondemand::parser parser;
  return parser;
}

}  // namespace

std::optional<ParsedObject> ParsedObject::parse(std::string_view json) try {
  const simdjson::padded_string padded(json);
  ondemand::document document = parser().iterate(padded);
  ParsedObject object;
  for (auto field : document.get_object()) {
    std::string name(field.unescaped_key().value());
    std::string_view value = simdjson::to_json_string(field.value().value());
    value = value.substr(0, value.find_last_not_of(" \t\r\n") + 1);
    const auto offset = static_cast<std::size_t>(value.data() - padded.data());
    object.members_.push_back({std::move(name), json.substr(offset, value.size())});
  }
  const bool has_more = document.current_location().error() == simdjson::SUCCESS;
  return has_more ? std::nullopt : std::optional(std::move(object));
} catch (const simdjson::simdjson_error&) {
  return std::nullopt;
}

std::string_view ParsedObject::json(std::string_view name) const {
  const auto member = std::ranges::find(members_, name, &Member::name);
  return member == members_.end() ? std::string_view() : member->json;
}

ParsedObject ParsedObject::object(std::string_view name) const {
  return json(name).starts_with('{') ? parse(json(name)).value_or(ParsedObject()) : ParsedObject();
}

std::string ParsedObject::text(std::string_view name) const {
  const std::string_view value = json(name);
  if (value.starts_with('"')) {
    const simdjson::padded_string padded(value);
    auto document = parser().iterate(padded);
    if (std::string_view text; document.get_string().get(text) == simdjson::SUCCESS) {
      return std::string(text);
    }
  }
  return std::string(value);
}

std::vector<std::string> ParsedObject::texts(std::string_view name) const {
  std::vector<std::string> texts;
  if (json(name).starts_with('[')) {
    const simdjson::padded_string padded(json(name));
    auto document = parser().iterate(padded);
    for (auto item : document.get_array()) {
      std::string_view text;
      if (item.get_string().get(text) != simdjson::SUCCESS) {
        break;
      }
      texts.emplace_back(text);
    }
  }
  return texts;
}

std::string compact(std::string_view json) {
  std::string compact(json.size() + simdjson::SIMDJSON_PADDING, '\0');
  std::size_t length = 0;
  if (simdjson::minify(json.data(), json.size(), compact.data(), length) != simdjson::SUCCESS) {
    return std::string(json);
  }
  compact.resize(length);
  return compact;
}

}  // namespace tupletrail::json
