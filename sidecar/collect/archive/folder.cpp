#include <fcntl.h>

#include <filesystem>

#include "collect/archive/storage.hpp"

namespace tupletrail::archive {
namespace {

namespace fs = std::filesystem;

void sync_folder(const fs::path& folder) {
  File(folder, O_RDONLY | O_DIRECTORY).sync();
}

void make_folders(const fs::path& folder) {
  if (!fs::exists(folder)) {
    make_folders(folder.parent_path());
    fs::create_directory(folder);
    sync_folder(folder.parent_path());
  }
}

class Folder : public Storage {
 public:
  explicit Folder(const std::string& root) : root_(root) {}

  void put(const std::string& key, const File& content) override {
    const fs::path path = locate(key);
    const fs::path partial = path.string() + kPartialSuffix;
    make_folders(path.parent_path());
    try {
      File copy(partial, O_WRONLY | O_CREAT | O_TRUNC);
      content.read_all([&](std::string_view piece) { copy.append(piece); });
      copy.sync();
    } catch (...) {
      std::error_code ignored;
      fs::remove(partial, ignored);
      throw;
    }
    fs::rename(partial, path);
    sync_folder(path.parent_path());
  }

  bool get(const std::string& key, const Sink& sink) override {
    const fs::path path = locate(key);
    if (!fs::exists(path)) {
      return false;
    }
    File(path, O_RDONLY).read_all(sink);
    return true;
  }

  std::vector<std::string> list(const std::string& folder) override {
    const fs::path path = locate(folder);
    std::vector<std::string> keys;
    if (fs::exists(path)) {
      for (const auto& entry : fs::recursive_directory_iterator(path)) {
        if (entry.is_regular_file()) {
          keys.push_back(folder + entry.path().string().substr(path.string().size()));
        }
      }
    }
    return keys;
  }

  Removal remove(const std::string& key) override {
    const fs::path path = locate(key);
    std::error_code error;
    if (fs::remove(path, error)) {
      sync_folder(path.parent_path());
    } else if (error == std::errc::permission_denied ||
               error == std::errc::operation_not_permitted ||
               error == std::errc::read_only_file_system) {
      return Removal::kRefused;
    } else if (error) {
      throw std::system_error(error, "cannot delete " + path.string());
    }
    return Removal::kGone;
  }

 private:
  // The root is never made here: a missing one may be a disk that is not mounted.
  [[nodiscard]] fs::path locate(const std::string& key) const {
    if (!fs::is_directory(root_)) {
      throw std::runtime_error("archive.folder " + root_.string() +
                               " is not a folder; create or mount it");
    }
    return root_ / key;
  }

  fs::path root_;
};

}  // namespace

std::unique_ptr<Storage> open_folder(const std::string& path) {
  return std::make_unique<Folder>(path);
}

}  // namespace tupletrail::archive
