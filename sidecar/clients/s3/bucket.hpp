// The one adapter over S3's REST API. Keys are below the configured prefix.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.hpp"
#include "clients/s3/signature.hpp"

namespace pugi {
class xml_document;
}

namespace tupletrail::s3 {

enum class Removal : std::uint8_t {
  kGone,
  kHidden,  // behind a delete marker, in a bucket with versioning
  kRefused
};

// Every method throws http::Error.
class Bucket {
 public:
  Bucket(Config config, Cancelled cancelled);

  void put(const std::string& key, const File& content);
  // False if there is no such object.
  bool get(const std::string& key, const Sink& sink);
  std::vector<std::string> list(const std::string& folder);
  Removal remove(const std::string& key);

 private:
  std::string put_parts(const std::string& path, const std::string& upload, const File& content);
  void abandon(const std::string& path, const std::string& upload);
  http::Response send(const Call& call, const Sink& sink = {});
  http::Response call(const Call& request);
  pugi::xml_document call_for(std::string_view element, const Call& request);
  [[noreturn]] void refuse(const Call& request, const http::Response& response) const;

  Config config_;
  Cancelled cancelled_;
  http::Client client_;
};

}  // namespace tupletrail::s3
