#include "collect/archive/catalog.hpp"

#include <algorithm>
#include <charconv>

#include "base/json_text.hpp"
#include "clients/http/client.hpp"
#include "clients/webhook/webhook.hpp"
#include "base/log.hpp"
#include "base/printable.hpp"

namespace tupletrail::archive {
namespace {

constexpr std::size_t kMostAnnounced = 100;

}  // namespace

void record_file(postgres::Connection& store, const Manifest& manifest, bool adopted) {
  store.query(
      "INSERT INTO trail.archive_files "
      "(file, kind, number, manifest_sha256, bytes, lines, first_at, last_at, adopted) "
      "VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) "
      "ON CONFLICT (file) DO UPDATE SET manifest_sha256 = excluded.manifest_sha256",
      {manifest.file, manifest.kind, std::to_string(file_number(manifest.file)),
       crypto::sha256_hex(manifest.text()), std::to_string(manifest.stored.bytes),
       std::to_string(manifest.lines), manifest.first_at, manifest.last_at,
       adopted ? "true" : "false"});
}

std::map<std::string, std::string> recorded_files(postgres::Connection& store) {
  const auto rows = store.query("SELECT file, manifest_sha256 FROM trail.archive_files");
  std::map<std::string, std::string> files;
  for (int row = 0; row < rows.rows(); ++row) {
    files[rows.text(row, 0)] = rows.text(row, 1);
  }
  return files;
}

void adopt_files(postgres::Connection& store, Archive& archive) {
  const auto recorded = recorded_files(store);
  for (const std::string& file : archive.files(kEventsFolder)) {
    try {
      if (!recorded.contains(file)) {
        record_file(store, archive.manifest(file), true);
      }
    } catch (const Damage& damage) {
      log::debug("ignoring {} in the archive: {}", file, damage.what());
    }
  }
}

std::int64_t file_number(const std::string& file) {
  std::int64_t number = 0;
  if (file.starts_with(kEventsFolder)) {
    std::from_chars(file.data() + file.rfind('/') + 1, file.data() + file.size(), number);
  }
  return number;
}

std::string Problem::json() const {
  std::string json = R"({"file":)";
  event::append_quoted(json, file);
  json += R"(,"problem":)";
  event::append_quoted(json, text);
  return printable(json + "}");
}

void announce(const std::optional<NotifyConfig>& notify, const std::vector<Problem>& problems,
              const Cancelled& cancelled) {
  if (!notify || problems.empty()) {
    return;
  }
  notify::Message message{
      "archive",
      printable(fmt::format("tupletrail found {} problem(s) in the archive. {}: {}",
                            problems.size(), problems[0].file, problems[0].text)),
      {}};
  for (std::size_t at = 0; at < std::min(problems.size(), kMostAnnounced); ++at) {
    message.items.push_back(problems[at].json());
  }
  try {
    notify::send(*notify, message, cancelled);
  } catch (const http::Error& error) {
    log::error("{}", error.what());
  }
}

}  // namespace tupletrail::archive
