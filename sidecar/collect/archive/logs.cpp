#include "collect/archive/logs.hpp"

#include <fmt/core.h>

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <optional>

#include "base/log.hpp"
#include "base/time.hpp"
#include "collect/archive/catalog.hpp"

namespace tupletrail::archive {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLongestName = 150;

struct LogFile {
  fs::path path;
  Timestamp changed;
  std::string identity;  // stays when the file is renamed, and not when it is written to

  bool operator==(const LogFile&) const = default;
};

std::optional<LogFile> look_at(const fs::path& path) {
  struct stat facts {};
  if (lstat(path.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode)) {
    return std::nullopt;
  }
  const Timestamp changed(std::chrono::seconds(facts.st_mtim.tv_sec));
  return LogFile{path, std::max(changed, Timestamp()),
                 fmt::format("{}:{}:{}.{}", facts.st_ino, facts.st_size, facts.st_mtim.tv_sec,
                             facts.st_mtim.tv_nsec)};
}

std::vector<LogFile> files_in(const LogFolderConfig& config) {
  std::vector<LogFile> files;
  for (const auto& entry : fs::directory_iterator(config.folder)) {
    if (fnmatch(config.pattern.c_str(), entry.path().filename().c_str(), FNM_PERIOD) == 0) {
      if (const auto file = look_at(entry.path())) {
        files.push_back(*file);
      }
    }
  }
  return files;
}

// The name without the digits that rotation changes.
std::string series_of(const LogFile& file) {
  std::string name = file.path.filename();
  std::erase_if(name, [](char c) { return c >= '0' && c <= '9'; });
  return name;
}

// A quiet server still has the newest log of each series open: error.log beside a busy access.log.
bool has_successor(const LogFile& file, const std::vector<LogFile>& files) {
  const std::string series = series_of(file);
  return std::ranges::any_of(files, [&](const LogFile& other) {
    return other.changed > file.changed && series_of(other) == series;
  });
}

std::string plain_name(const fs::path& path) {
  std::string name = path.filename().string().substr(0, kLongestName);
  std::ranges::replace_if(
      name, [](unsigned char c) { return c > 127 || !(std::isalnum(c) || c == '.' || c == '-'); },
      '_');
  return name;
}

// Nothing if the file changed meanwhile.
std::optional<Manifest> copy(Archive& archive, const std::string& name, const LogFile& file) {
  Draft draft;
  File(file.path, O_RDONLY | O_NOFOLLOW).read_all([&](std::string_view piece) {
    archive.stop_if_cancelled();
    draft.add(piece);
  });
  if (look_at(file.path) != file) {
    return std::nullopt;
  }
  Manifest about;
  about.kind = "log";
  about.original = file.path;
  about.first_at = about.last_at = time_text(file.changed).view();
  about.file = fmt::format("{}{}/{}/{}", kLogsFolder, name, about.last_at.substr(0, 10),
                           plain_name(file.path));
  return archive.add(draft, about, ".gz");
}

bool is_intact(Archive& archive, const std::string& file, const std::string& sha256) {
  try {
    archive.read(archive.manifest(file, sha256));
    return true;
  } catch (const Damage& damage) {
    log::warn("{}: {}; archiving it again", file, damage.what());
    return false;
  }
}

void take(postgres::Connection& store, Archive& archive, const std::string& name,
          const LogFile& file, bool remove) {
  const auto known = store.query(
      "SELECT file, manifest_sha256 FROM trail.archive_logs JOIN trail.archive_files USING (file) "
      "WHERE name = $1 AND identity = $2",
      {name, file.identity});
  if (known.rows() == 0 || (remove && !is_intact(archive, known.text(0, 0), known.text(0, 1)))) {
    const auto written = copy(archive, name, file);
    if (!written) {
      return;
    }
    record_file(store, *written);
    store.query(
        "INSERT INTO trail.archive_logs VALUES ($1, $2, $3) "
        "ON CONFLICT (name, identity) DO UPDATE SET file = excluded.file",
        {name, file.identity, written->file});
    log::info("archived {} as {}", file.path.string(), written->file);
  }
  if (remove && look_at(file.path) == file) {
    archive.confirm_mark();
    fs::remove(file.path);
  }
}

}  // namespace

void archive_logs(postgres::Connection& store, Archive& archive, const std::string& name,
                  const LogFolderConfig& config) {
  const std::vector<LogFile> files = files_in(config);
  std::exception_ptr failure;
  for (const LogFile& file : files) {
    try {
      if (current_time() - file.changed >= config.quiet_for) {
        take(store, archive, name, file, config.remove && has_successor(file, files));
      }
    } catch (const std::system_error&) {
      failure = std::current_exception();
    }
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
}

}  // namespace tupletrail::archive
