#include "clients/s3/bucket.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <pugixml.hpp>

#include "base/log.hpp"
#include "base/retry.hpp"

namespace tupletrail::s3 {
namespace {

constexpr std::int64_t kPartBytes = std::int64_t{8} << 20;
constexpr std::int64_t kMostParts = 10'000;
constexpr Retry::Policy kRetries{.first_pause = std::chrono::milliseconds(200),
                                 .longest_pause = std::chrono::seconds(1),
                                 .most_attempts = 4};

pugi::xml_document parse_xml(const std::string& text) {
  pugi::xml_document document;
  if (!document.load_buffer(text.data(), text.size())) {
    document.reset();
  }
  return document;
}

std::string error_code(const http::Response& response) {
  return parse_xml(response.body).child("Error").child_value("Code");
}

// RequestTimeout comes with status 400, and the failure to complete an upload with 200.
bool may_pass(const http::Response& response) {
  const std::string code = error_code(response);
  return response.status >= 500 || response.status == 429 || code == "RequestTimeout" ||
         code == "InternalError" || code == "SlowDown";
}

std::string bucket_region(const http::Response& response) {
  const auto header = response.headers.find("x-amz-bucket-region");
  return header != response.headers.end()
             ? header->second
             : parse_xml(response.body).child("Error").child_value("Region");
}

// For one attempt at a download. Passes over what earlier ones gave to `sink`, which `given`
// counts.
Sink continuing(const Sink& sink, std::size_t& given) {
  return [&sink, &given, skip = given](std::string_view bytes) mutable {
    const std::size_t known = std::min(skip, bytes.size());
    skip -= known;
    given += bytes.size() - known;
    sink(bytes.substr(known));
  };
}

}  // namespace

Bucket::Bucket(Config config, Cancelled cancelled)
    : config_(std::move(config)),
      cancelled_(std::move(cancelled)),
      client_({.ca_file = config_.ca_file, .cancelled = cancelled_}) {}

void Bucket::put(const std::string& key, const File& content) {
  const std::string path = config_.prefix + key;
  if (content.size() <= kPartBytes) {
    call({.method = "PUT", .key = path, .body = content.read(0, content.size())});
    return;
  }
  const auto begun = call_for("InitiateMultipartUploadResult", {"POST", path, {{"uploads", ""}}});
  const std::string upload = begun.document_element().child_value("UploadId");
  try {
    const std::string parts = put_parts(path, upload, content);
    call_for("CompleteMultipartUploadResult", {"POST", path, {{"uploadId", upload}}, parts});
  } catch (const std::exception&) {
    abandon(path, upload);
    throw;
  }
}

bool Bucket::get(const std::string& key, const Sink& sink) {
  const Call request{"GET", config_.prefix + key};
  const http::Response response = send(request, sink);
  if (!response.ok() && error_code(response) != "NoSuchKey") {
    refuse(request, response);
  }
  return response.ok();
}

std::vector<std::string> Bucket::list(const std::string& folder) {
  std::vector<std::string> keys;
  Call request{"GET", "", {{"list-type", "2"}, {"prefix", config_.prefix + folder}}};
  while (true) {
    const pugi::xml_document reply = call_for("ListBucketResult", request);
    const pugi::xml_node page = reply.document_element();
    for (const pugi::xml_node object : page.children("Contents")) {
      keys.push_back(std::string(object.child_value("Key")).erase(0, config_.prefix.size()));
    }
    if (!page.child("IsTruncated").text().as_bool()) {
      return keys;
    }
    std::string& token = request.query["continuation-token"];
    if (token == page.child_value("NextContinuationToken")) {
      throw http::Error("S3 cut a listing short, and gave no way to go on");
    }
    token = page.child_value("NextContinuationToken");
  }
}

Removal Bucket::remove(const std::string& key) {
  const Call request{"DELETE", config_.prefix + key};
  http::Response response = send(request);
  if (error_code(response) == "AccessDenied") {
    return Removal::kRefused;
  }
  if (!response.ok() && error_code(response) != "NoSuchKey") {
    refuse(request, response);
  }
  return response.headers["x-amz-delete-marker"] == "true" ? Removal::kHidden : Removal::kGone;
}

// Returns the request that completes the upload.
std::string Bucket::put_parts(const std::string& path, const std::string& upload,
                              const File& content) {
  const std::int64_t part_bytes = std::max(kPartBytes, content.size() / kMostParts + 1);
  std::string parts;
  for (std::int64_t part = 0; part * part_bytes < content.size(); ++part) {
    const std::string number = std::to_string(part + 1);
    http::Response response = call({"PUT",
                                    path,
                                    {{"partNumber", number}, {"uploadId", upload}},
                                    content.read(part * part_bytes, part_bytes)});
    parts += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", number,
                         response.headers["etag"]);
  }
  return "<CompleteMultipartUpload>" + parts + "</CompleteMultipartUpload>";
}

void Bucket::abandon(const std::string& path, const std::string& upload) {
  try {
    call({"DELETE", path, {{"uploadId", upload}}});
  } catch (const http::Error& error) {
    log::warn("an unfinished upload of {} stays in the bucket: {}", path, error.what());
  }
}

// S3 fails a request or drops a connection now and then, and expects its clients to repeat it.
http::Response Bucket::send(const Call& call, const Sink& sink) {
  std::size_t given = 0;
  Retry retry(kRetries, cancelled_);
  while (true) {
    http::Request request = signed_request(config_, call, current_time());
    request.sink = sink ? continuing(sink, given) : Sink();
    try {
      http::Response response = client_.send(request);
      if (!may_pass(response) || !retry.pause()) {
        return response;
      }
    } catch (const http::NoResponse&) {
      if (!retry.pause()) {
        throw;
      }
    }
  }
}

http::Response Bucket::call(const Call& request) {
  http::Response response = send(request);
  if (!response.ok()) {
    refuse(request, response);
  }
  return response;
}

// A 200 can hold an error, too.
pugi::xml_document Bucket::call_for(std::string_view element, const Call& request) {
  const http::Response response = call(request);
  pugi::xml_document reply = parse_xml(response.body);
  if (reply.document_element().name() != element) {
    refuse(request, response);
  }
  return reply;
}

// The rest of an error can quote the request, session token and all.
void Bucket::refuse(const Call& request, const http::Response& response) const {
  const std::string code = error_code(response);
  std::string message =
      fmt::format("S3 answered {} {}/{} with status {}: {:.100}", request.method, config_.bucket,
                  request.key, response.status, code.empty() ? "not a reply of S3's" : code);
  if (const std::string region = bucket_region(response);
      !region.empty() && region != config_.region) {
    message += fmt::format("; set archive.s3.region to {:.40}", region);
  }
  throw http::Error(message);
}

}  // namespace tupletrail::s3
