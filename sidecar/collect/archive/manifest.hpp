// What is written beside each file of the archive.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tupletrail::archive {

inline constexpr std::string_view kManifestSuffix = ".manifest.json";

// A file is not what was written. Being unable to look at it is another kind of error.
class Damage : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Undescribed : public Damage {
 public:
  Undescribed() : Damage("its manifest is missing") {}
};

struct Measure {
  std::int64_t bytes = 0;
  std::string sha256;
  bool operator==(const Measure&) const = default;
};

struct Manifest {
  std::string file;  // its key
  std::string kind;  // events, seals, erasure or log
  Measure stored;
  Measure content;  // uncompressed
  std::int64_t lines = 0;
  std::string first_at;  // of the events; for a log, both are its last change
  std::string last_at;
  std::string original;  // a log's path

  [[nodiscard]] std::string text() const;
};

// Throws Damage.
Manifest parse_manifest(std::string_view text, const std::string& file);

}  // namespace tupletrail::archive
