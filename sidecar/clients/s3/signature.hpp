// AWS Signature Version 4 for S3. Debian 12's libcurl neither sorts the query nor hashes the body.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/time.hpp"
#include "clients/http/client.hpp"
#include "clients/s3/config.hpp"

namespace tupletrail::s3 {

struct Call {
  std::string method;
  std::string key;  // with the prefix; empty for the bucket itself
  std::map<std::string, std::string> query = {};
  std::string_view body = {};
};

// The address of a region's Security Token Service.
std::string amazon_sts(const std::string& region);

http::Request signed_request(const Config& config, const Call& call, Timestamp now);

// The same at a given address: a scheme, a host, and the bucket unless the host names it.
http::Request signed_request(const Config& config, const http::Url& bucket, const Call& call,
                             Timestamp now);

}  // namespace tupletrail::s3
