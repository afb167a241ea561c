#include "config/outlets.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <map>

#include "base/quantity.hpp"
#include "clients/http/client.hpp"
#include "base/text.hpp"

namespace tupletrail {
namespace {

using Readers = std::map<std::string, std::function<void(const Value&)>>;

void read_keys(const Value& section, const Readers& readers) {
  std::vector<std::string> known;
  for (const auto& reader : readers) {
    known.push_back(reader.first);
  }
  for (const Value& value : section.entries()) {
    if (const auto reader = readers.find(value.key()); reader != readers.end()) {
      reader->second(value);
    } else if (const auto suggestion = nearest(value.key(), known)) {
      value.fail(fmt::format(R"(unknown key; did you mean "{}"?)", *suggestion));
    } else {
      // A blank one may be the rest of a password that YAML cut at a comma.
      (value.is_blank() ? section : value)
          .fail(fmt::format("unknown key; expected one of {}", fmt::join(known, ", ")));
    }
  }
}

void require(const Value& section, std::string_view key, const std::string& value) {
  if (value.empty()) {
    throw yaml::Error(section.line(), fmt::format("{}.{}: missing", section.path(), key));
  }
}

// Starts with a lower-case letter or a digit, and goes on with those and `others`.
bool is_name(std::string_view text, std::string_view others) {
  const std::string plain = "abcdefghijklmnopqrstuvwxyz0123456789";
  return text.size() <= 200 && text.find_first_of(plain) == 0 &&
         text.find_first_not_of(plain + std::string(others)) == std::string_view::npos;
}

std::string name(const Value& value) {
  constexpr std::string_view kWhat =
      "a name of lower-case letters, digits, dots, dashes and underscores";
  std::string text = value.text(kWhat);
  if (!is_name(text, "._-")) {
    value.expected(kWhat);
  }
  return text;
}

std::string one_line(const Value& value) {
  std::string text = value.text("one line of text");
  if (text.find_first_of("\r\n") != std::string::npos) {
    value.fail("holds a line break");
  }
  return text;
}

std::string folder(const Value& value) {
  constexpr std::string_view kWhat = "a folder's full path, starting with /";
  std::string path = value.text(kWhat);
  if (!path.starts_with('/')) {
    value.expected(kWhat);
  }
  return path;
}

http::Url url(const Value& value) {
  const auto parsed = http::parse_url(value.text("a URL"));
  if (!parsed) {
    value.fail("expected an http:// or https:// URL (the value is not shown)");
  }
  return *parsed;
}

std::string server_url(const Value& value) {
  const http::Url parsed = url(value);
  if (parsed.has_credentials || parsed.has_query) {
    value.fail("expected a URL without a query or credentials, which have keys of their own");
  }
  return parsed.origin() + parsed.path;
}

std::map<std::string, std::string> headers(const Value& section) {
  std::map<std::string, std::string> headers;
  for (const Value& value : section.entries()) {
    if (!is_name(lower_case(value.key()), "._-")) {
      value.fail("is not the name of an HTTP header");
    }
    headers[lower_case(value.key())] = one_line(value);
  }
  return headers;
}

std::string key_prefix(const Value& value) {
  std::string prefix = one_line(value) + "/";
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

S3Config read_s3(const Value& section) {
  S3Config s3;
  read_keys(section,
            {{"endpoint", [&](const Value& v) { s3.endpoint = server_url(v); }},
             {"region", [&](const Value& v) { s3.region = name(v); }},
             {"bucket", [&](const Value& v) { s3.bucket = name(v); }},
             {"prefix", [&](const Value& v) { s3.prefix = key_prefix(v); }},
             {"access_key_id", [&](const Value& v) { s3.access_key_id = one_line(v); }},
             {"secret_access_key", [&](const Value& v) { s3.secret_access_key = one_line(v); }},
             {"session_token", [&](const Value& v) { s3.session_token = one_line(v); }},
             {"ca_file", [&](const Value& v) { s3.ca_file = one_line(v); }}});
  require(section, "bucket", s3.bucket);
  if (s3.access_key_id.empty() && s3.secret_access_key.empty()) {
    s3.access_key_id = variable("AWS_ACCESS_KEY_ID");
    s3.secret_access_key = variable("AWS_SECRET_ACCESS_KEY");
    s3.session_token = variable("AWS_SESSION_TOKEN");
  }
  return s3;
}

std::string file_pattern(const Value& value) {
  std::string pattern = one_line(value);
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
              {{"folder", [&](const Value& v) { log.folder = folder(v); }},
               {"pattern", [&](const Value& v) { log.pattern = file_pattern(v); }},
               {"quiet_for", [&](const Value& v) { log.quiet_for = v.duration("1s", "365d"); }},
               {"remove", [&](const Value& v) { log.remove = v.boolean(); }}});
    require(entry, "folder", log.folder);
  }
  return logs;
}

}  // namespace

std::optional<SearchConfig> read_search(const Value& section) {
  if (section.is_blank()) {
    return std::nullopt;
  }
  SearchConfig search;
  read_keys(section,
            {{"url", [&](const Value& v) { search.url = server_url(v); }},
             {"index", [&](const Value& v) { search.index = name(v); }},
             {"username", [&](const Value& v) { search.username = one_line(v); }},
             {"password", [&](const Value& v) { search.password = v.secret("a password"); }},
             {"ca_file", [&](const Value& v) { search.ca_file = one_line(v); }},
             {"shards", [&](const Value& v) { search.shards = v.integer(1, 1024); }}});
  require(section, "url", search.url);
  if (!search.password.empty()) {
    require(section, "username", search.username);
  }
  return search;
}

std::optional<ArchiveConfig> read_archive(const Value& section) {
  if (section.is_blank()) {
    return std::nullopt;
  }
  ArchiveConfig archive;
  read_keys(section, {{"folder", [&](const Value& v) { archive.folder = folder(v); }},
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

std::optional<NotifyConfig> read_notify(const Value& section) {
  if (section.is_blank()) {
    return std::nullopt;
  }
  NotifyConfig notify;
  const auto read_url = [&](const Value& value) {
    url(value);
    notify.url = one_line(value);
  };
  read_keys(section,
            {{"url", read_url},
             {"headers", [&](const Value& v) { notify.headers = headers(v); }},
             {"ca_file", [&](const Value& v) { notify.ca_file = one_line(v); }},
             {"timeout", [&](const Value& v) { notify.timeout = v.duration("100ms", "10m"); }}});
  require(section, "url", notify.url);
  return notify;
}

}  // namespace tupletrail
