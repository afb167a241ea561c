// The one adapter over libcurl.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "base/cancelled.hpp"
#include "base/signals.hpp"

namespace tupletrail::http {

// Its message names the server, but not the path, which may be a secret.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The server could not be reached, or the connection broke or fell silent.
class NoResponse : public Error {
 public:
  using Error::Error;
};

using Headers = std::map<std::string, std::string>;  // names in lower case
using Sink = std::function<void(std::string_view)>;

struct Options {
  std::string ca_file = {};  // empty for the system's authorities
  std::string username = {};
  std::string password = {};
  // For a whole request. Without it, only a minute of silence ends one.
  std::optional<std::chrono::milliseconds> timeout = std::nullopt;
  Cancelled cancelled = signals::stop_requested;
};

struct Request {
  std::string method;
  std::string url;
  Headers headers = {};
  std::string_view body = {};
  // Takes the body of a 2xx response as it arrives. What it throws comes out of send().
  Sink sink = {};
};

struct Response {
  int status = 0;
  Headers headers;
  std::string body;  // up to 16 MB

  [[nodiscard]] bool ok() const { return status / 100 == 2; }
};

// Keeps its connection between requests, and follows no redirect. For one thread at a time.
class Client {
 public:
  explicit Client(Options options);

  // Throws Error unless a whole response arrives, of whatever status.
  Response send(const Request& request);
  // Connects, with TLS if the URL has it, and sends no request. Throws Error if that fails.
  void reach(const std::string& url);

 private:
  Options options_;
  std::unique_ptr<void, void (*)(void*)> handle_;
};

struct Url {
  std::string scheme;
  std::string host;  // with its port, if one was given
  std::string path;  // without a closing slash
  bool has_credentials = false;
  bool has_query = false;

  [[nodiscard]] std::string origin() const { return scheme + "://" + host; }
};

// Nothing unless it is an http:// or https:// URL.
std::optional<Url> parse_url(const std::string& text);

// Leaves only RFC 3986's unreserved characters, and those in `kept`.
std::string percent_encode(std::string_view text, std::string_view kept = {});

}  // namespace tupletrail::http
