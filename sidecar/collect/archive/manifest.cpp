#include "collect/archive/manifest.hpp"

#include <nlohmann/json.hpp>

#include "base/time.hpp"

namespace tupletrail::archive {
namespace {

using Json = nlohmann::json;

constexpr int kVersion = 1;

std::string time_of(const Json& json) {
  const auto time = parse_time(json.get<std::string>());
  if (!time) {
    throw Damage("its manifest holds an invalid time");
  }
  return std::string(time_text(*time).view());
}

}  // namespace

std::string Manifest::text() const {
  Json json;
  json["v"] = kVersion;
  json["kind"] = kind;
  json["file"] = file;
  json["bytes"] = stored.bytes;
  json["sha256"] = stored.sha256;
  json["content_bytes"] = content.bytes;
  json["content_sha256"] = content.sha256;
  json["lines"] = lines;
  json["first_at"] = first_at;
  json["last_at"] = last_at;
  if (!original.empty()) {
    json["original"] = original;
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Manifest parse_manifest(std::string_view text, const std::string& file) {
  try {
    const Json json = Json::parse(text);
    if (const int version = json.at("v"); version != kVersion) {
      throw Damage("its manifest has version " + std::to_string(version) +
                   ", which this tupletrail cannot read");
    }
    if (json.at("file") != file) {
      throw Damage("its manifest is that of another file");
    }
    return {.file = file,
            .kind = json.at("kind"),
            .stored = {json.at("bytes"), json.at("sha256")},
            .content = {json.at("content_bytes"), json.at("content_sha256")},
            .lines = json.at("lines"),
            .first_at = time_of(json.at("first_at")),
            .last_at = time_of(json.at("last_at")),
            .original = json.value("original", "")};
  } catch (const Json::exception&) {
    throw Damage("its manifest is not readable");
  }
}

}  // namespace tupletrail::archive
