// The store's list of the archive's files, by which a file that has vanished is noticed.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "collect/archive/archive.hpp"
#include "config/notify.hpp"
#include "clients/postgres/connection.hpp"

namespace tupletrail::archive {

inline const std::string kEventsFolder = "events/";
inline const std::string kLogsFolder = "logs/";

void record_file(postgres::Connection& store, const Manifest& manifest, bool adopted = false);

// The SHA-256 of each file's manifest, by the file's key.
std::map<std::string, std::string> recorded_files(postgres::Connection& store);

// Records the event files that another store wrote, or a collector just before it died.
void adopt_files(postgres::Connection& store, Archive& archive);

// Event files are numbered in the order of writing; 0 if the key has no number.
std::int64_t file_number(const std::string& file);

struct Problem {
  std::string file;
  std::string text;

  [[nodiscard]] std::string json() const;
};

// Calls the webhook, if there is one, and only logs it if that fails.
void announce(const std::optional<NotifyConfig>& notify, const std::vector<Problem>& problems,
              const Cancelled& cancelled);

}  // namespace tupletrail::archive
