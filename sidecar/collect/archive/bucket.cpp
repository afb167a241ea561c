#include "clients/s3/bucket.hpp"

#include "base/exit.hpp"
#include "collect/archive/storage.hpp"

namespace tupletrail::archive {
namespace {

class BucketStorage : public Storage {
 public:
  BucketStorage(const s3::Config& config, Cancelled cancelled)
      : bucket_(config, std::move(cancelled)) {}

  void put(const std::string& key, const File& content) override { bucket_.put(key, content); }
  bool get(const std::string& key, const Sink& sink) override { return bucket_.get(key, sink); }
  std::vector<std::string> list(const std::string& folder) override { return bucket_.list(folder); }
  Removal remove(const std::string& key) override { return bucket_.remove(key); }

 private:
  s3::Bucket bucket_;
};

}  // namespace

std::unique_ptr<Storage> open_bucket(const s3::Config& config, Cancelled cancelled) {
  if (!config.credentials) {
    throw UsageError(
        "archive.s3: set access_key_id and secret_access_key, or credential_command, or the "
        "variables AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_WEB_IDENTITY_TOKEN_FILE and "
        "AWS_ROLE_ARN; with an endpoint, those two need sts_endpoint");
  }
  return std::make_unique<BucketStorage>(config, std::move(cancelled));
}

}  // namespace tupletrail::archive
