#include "clients/s3/signature.hpp"

#include "base/digest.hpp"
#include "base/text.hpp"

namespace tupletrail::s3 {
namespace {

std::string amazon_domain(std::string_view region) {
  if (region.starts_with("cn-")) {
    return "amazonaws.com.cn";
  }
  return region.starts_with("eusc-") ? "amazonaws.eu" : "amazonaws.com";
}

// Amazon's certificates do not cover a host name made from a bucket with dots, and its oldest
// buckets may have capitals and underscores.
bool fits_host_name(std::string_view bucket) {
  return bucket.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
}

http::Url bucket_url(const Config& config) {
  if (!config.endpoint.empty()) {
    return http::parse_url(config.endpoint + "/" + config.bucket).value();
  }
  const std::string host = "s3." + config.region + "." + amazon_domain(config.region);
  return fits_host_name(config.bucket) ? http::Url{"https", config.bucket + "." + host, ""}
                                       : http::Url{"https", host, "/" + config.bucket};
}

// 20261225T100000Z
std::string compact_time(Timestamp time) {
  std::string text(time_text(time).view().substr(0, 19));
  std::erase(text, '-');
  std::erase(text, ':');
  return text + "Z";
}

std::string canonical_query(const Call& call) {
  std::string query;
  for (const auto& [name, value] : call.query) {
    query += (query.empty() ? "" : "&") + name + "=" + http::percent_encode(value);
  }
  return query;
}

std::string authorization(const Config& config, const Credentials& keys, const std::string& target,
                          const http::Headers& headers) {
  std::string canonical = target + "\n";
  std::string names;
  for (const auto& [name, value] : headers) {
    canonical += name + ":" + value + "\n";
    names += (names.empty() ? "" : ";") + name;
  }
  canonical += "\n" + names + "\n" + headers.at("x-amz-content-sha256");

  const std::string& time = headers.at("x-amz-date");
  std::string key = "AWS4" + keys.secret_access_key;
  std::string scope;
  for (const std::string& step :
       {time.substr(0, 8), config.region, std::string("s3"), std::string("aws4_request")}) {
    key = crypto::hmac_sha256(key, step);
    scope += (scope.empty() ? "" : "/") + step;
  }
  const std::string statement =
      "AWS4-HMAC-SHA256\n" + time + "\n" + scope + "\n" + crypto::sha256_hex(canonical);
  return "AWS4-HMAC-SHA256 Credential=" + keys.access_key_id + "/" + scope +
         ",SignedHeaders=" + names + ",Signature=" + hex(crypto::hmac_sha256(key, statement));
}

}  // namespace

std::string amazon_sts(const std::string& region) {
  return "https://sts." + region + "." + amazon_domain(region);
}

http::Request signed_request(const Config& config, const Call& call, Timestamp now) {
  return signed_request(config, bucket_url(config), call, now);
}

http::Request signed_request(const Config& config, const http::Url& bucket, const Call& call,
                             Timestamp now) {
  std::string path = bucket.path;
  if (!call.key.empty() || path.empty()) {
    path += "/" + http::percent_encode(call.key, "/");
  }
  const std::string query = canonical_query(call);
  http::Headers headers = {{"host", bucket.host},
                           {"x-amz-content-sha256", crypto::sha256_hex(call.body)},
                           {"x-amz-date", compact_time(now)}};
  if (call.method == "PUT" || call.method == "POST") {
    headers["content-md5"] = crypto::md5_base64(call.body);  // a bucket with Object Lock demands it
    headers["content-type"] = "application/octet-stream";
  }
  const Credentials keys = config.credentials();
  if (!keys.session_token.empty()) {
    headers["x-amz-security-token"] = keys.session_token;
  }
  headers.emplace("authorization",
                  authorization(config, keys, call.method + "\n" + path + "\n" + query, headers));
  return {.method = call.method,
          .url = bucket.origin() + path + (query.empty() ? "" : "?") + query,
          .headers = headers,
          .body = call.body};
}

}  // namespace tupletrail::s3
