#include "collect/archive/config.hpp"

#include <cstdlib>

#include "base/quantity.hpp"
#include "base/text.hpp"
#include "config/readers.hpp"

namespace tupletrail {
namespace {

std::string key_prefix(const Value& value) {
  std::string prefix = read_line(value) + "/";
  prefix.erase(0, prefix.find_first_not_of('/'));
  while (prefix.ends_with("//")) {
    prefix.pop_back();
  }
  for (const char* oddity : {"//", "/./", "/../"}) {
    if (("/" + prefix).find(oddity) != std::string::npos) {
      value.expected("a path such as audit/shop");
    }
  }
  return prefix;
}

std::int64_t file_size(const Value& value) {
  constexpr std::string_view kWhat = "a size from 1kB to 10GB, such as 128MB";
  const auto size = parse_size(value.text(kWhat));
  if (!size || size < parse_size("1kB") || size > parse_size("10GB")) {
    value.expected(kWhat);
  }
  return *size;
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : std::string(trimmed(value));
}

s3::Config read_s3(const Value& section) {
  s3::Config s3;
  read_keys(section,
            {{"endpoint", [&](const Value& v) { s3.endpoint = read_server_url(v); }},
             {"region", [&](const Value& v) { s3.region = read_name(v); }},
             {"bucket", [&](const Value& v) { s3.bucket = read_name(v); }},
             {"prefix", [&](const Value& v) { s3.prefix = key_prefix(v); }},
             {"access_key_id", [&](const Value& v) { s3.access_key_id = read_line(v); }},
             {"secret_access_key", [&](const Value& v) { s3.secret_access_key = read_line(v); }},
             {"session_token", [&](const Value& v) { s3.session_token = read_line(v); }},
             {"ca_file", [&](const Value& v) { s3.ca_file = read_line(v); }}});
  require_value(section, "bucket", s3.bucket);
  if (s3.access_key_id.empty() && s3.secret_access_key.empty()) {
    s3.access_key_id = variable("AWS_ACCESS_KEY_ID");
    s3.secret_access_key = variable("AWS_SECRET_ACCESS_KEY");
    s3.session_token = variable("AWS_SESSION_TOKEN");
  }
  return s3;
}

std::string file_pattern(const Value& value) {
  std::string pattern = read_line(value);
  if (pattern.empty() || pattern.find('/') != std::string::npos) {
    value.expected(R"(a pattern for file names, such as "*.log")");
  }
  return pattern;
}

std::map<std::string, LogFolderConfig> read_logs(const Value& section) {
  std::map<std::string, LogFolderConfig> logs;
  for (const Value& entry : section.entries()) {
    if (!is_name(entry.key(), "_-")) {
      entry.fail("expected a name of lower-case letters, digits, dashes and underscores");
    }
    LogFolderConfig& log = logs[entry.key()];
    read_keys(entry,
              {{"folder", [&](const Value& v) { log.folder = read_folder(v); }},
               {"pattern", [&](const Value& v) { log.pattern = file_pattern(v); }},
               {"quiet_for", [&](const Value& v) { log.quiet_for = v.duration("1s", "365d"); }},
               {"remove", [&](const Value& v) { log.remove = v.boolean(); }}});
    require_value(entry, "folder", log.folder);
  }
  return logs;
}

std::optional<ArchiveConfig> read_archive(const Value& section) {
  if (section.is_blank()) {
    return std::nullopt;
  }
  ArchiveConfig archive;
  read_keys(section, {{"folder", [&](const Value& v) { archive.folder = read_folder(v); }},
                      {"s3", [&](const Value& v) { archive.s3 = read_s3(v); }},
                      {"after", [&](const Value& v) { archive.after = v.duration("0s", "3650d"); }},
                      {"every", [&](const Value& v) { archive.every = v.duration("100ms", "7d"); }},
                      {"file_size", [&](const Value& v) { archive.file_size = file_size(v); }},
                      {"logs", [&](const Value& v) { archive.logs = read_logs(v); }}});
  if (archive.folder.empty() != archive.s3.has_value()) {
    section.fail("expected either folder or s3");
  }
  return archive;
}

}  // namespace

ConfigKeys archive_keys(std::optional<ArchiveConfig>& archive) {
  return {{"archive", [&](const Value& v) { archive = read_archive(v); }}};
}

}  // namespace tupletrail
