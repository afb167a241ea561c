// Where an archive's files are kept. Every method throws if the place cannot be reached.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/cancelled.hpp"
#include "base/file.hpp"
#include "clients/s3/bucket.hpp"
#include "collect/archive/config.hpp"

namespace tupletrail::archive {

using s3::Removal;

// Of a file in a folder, while it is being written.
inline constexpr const char* kPartialSuffix = ".partial";

class Storage {
 public:
  virtual ~Storage() = default;

  // The key holds all of `content`, durably, or what it held before.
  virtual void put(const std::string& key, const File& content) = 0;
  // False if there is no such file.
  virtual bool get(const std::string& key, const Sink& sink) = 0;
  // Every key under a folder, whose name ends with a slash.
  virtual std::vector<std::string> list(const std::string& folder) = 0;
  // A key that is not there counts as gone.
  virtual Removal remove(const std::string& key) = 0;
};

std::unique_ptr<Storage> open_folder(const std::string& path);
std::unique_ptr<Storage> open_bucket(const s3::Config& config, Cancelled cancelled);

}  // namespace tupletrail::archive
