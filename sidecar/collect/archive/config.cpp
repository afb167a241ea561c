#include "collect/archive/config.hpp"

#include "base/quantity.hpp"
#include "collect/archive/s3_config.hpp"
#include "config/readers.hpp"

namespace tupletrail {
namespace {

std::int64_t file_size(const Value& value) {
  constexpr std::string_view kWhat = "a size from 1kB to 10GB, such as 128MB";
  const auto size = parse_size(value.text(kWhat));
  if (!size || size < parse_size("1kB") || size > parse_size("10GB")) {
    value.expected(kWhat);
  }
  return *size;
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
