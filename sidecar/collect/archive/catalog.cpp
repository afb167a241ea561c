#include "collect/archive/catalog.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/log.hpp"
#include "base/printable.hpp"
#include "clients/http/client.hpp"
#include "clients/webhook/webhook.hpp"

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

void forget_file(postgres::Connection& store, const std::string& file) {
  store.query("DELETE FROM trail.archive_files WHERE file = $1", {file});
}

std::map<std::string, std::string> recorded_files(postgres::Connection& store) {
  const auto rows = store.query("SELECT file, manifest_sha256 FROM trail.archive_files");
  std::map<std::string, std::string> files;
  for (int row = 0; row < rows.rows(); ++row) {
    files[rows.text(row, 0)] = rows.text(row, 1);
  }
  return files;
}

std::vector<std::string> files_outside(postgres::Connection& store, const std::string& since,
                                       const std::string& until) {
  const auto rows = store.query(
      "SELECT file FROM trail.archive_files WHERE kind <> 'events' OR last_at < $1 OR first_at >= "
      "$2",
      {since, until});
  std::vector<std::string> files;
  for (int row = 0; row < rows.rows(); ++row) {
    files.push_back(rows.text(row, 0));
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

json::Object Problem::as_json() const {
  return {{"file", file}, {"problem", text}};
}

void announce(const std::optional<webhook::Config>& notify, const std::vector<Problem>& problems,
              const Cancelled& cancelled) {
  if (!notify || problems.empty()) {
    return;
  }
  webhook::Message message{
      "archive",
      printable(fmt::format("tupletrail found {} problem(s) in the archive. {}: {}",
                            problems.size(), problems[0].file, problems[0].text)),
      {}};
  for (std::size_t at = 0; at < std::min(problems.size(), kMostAnnounced); ++at) {
    message.items.push_back(problems[at].as_json());
  }
  try {
    webhook::send(*notify, message, cancelled);
  } catch (const http::Error& error) {
    log::error("{}", error.what());
  }
}

}  // namespace tupletrail::archive
