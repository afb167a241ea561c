// The store's list of the archive's files, by which a file that has vanished is noticed.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "clients/postgres/connection.hpp"
#include "clients/webhook/webhook.hpp"
#include "collect/archive/archive.hpp"

namespace tupletrail::archive {

inline const std::string kEventsFolder = "events/";
inline const std::string kSealsFolder = "seals/";
inline const std::string kErasuresFolder = "erasures/";
inline const std::string kLogsFolder = "logs/";
inline const std::vector<std::string> kFolders{kEventsFolder, kSealsFolder, kErasuresFolder,
                                               kLogsFolder};

void record_file(postgres::Connection& store, const Manifest& manifest, bool adopted = false);
void forget_file(postgres::Connection& store, const std::string& file);

// The SHA-256 of each file's manifest, by the file's key.
std::map<std::string, std::string> recorded_files(postgres::Connection& store);

// The files that hold no event from `since` up to `until`.
std::vector<std::string> files_outside(postgres::Connection& store, const std::string& since,
                                       const std::string& until);

// Records the event files that another store wrote, or a collector just before it died.
void adopt_files(postgres::Connection& store, Archive& archive);

// Event files are numbered in the order of writing; 0 if the key has no number.
std::int64_t file_number(const std::string& file);

struct Problem {
  std::string file;
  std::string text;

  [[nodiscard]] json::Object as_json() const;
};

// Calls the webhook, if there is one, and only logs it if that fails.
void announce(const std::optional<webhook::Config>& notify, const std::vector<Problem>& problems,
              const Cancelled& cancelled);

}  // namespace tupletrail::archive
