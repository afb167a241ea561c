#include "clients/http/client.hpp"

#include <curl/curl.h>
#include <fmt/core.h>

#include <array>
#include <exception>

#include "base/text.hpp"

namespace tupletrail::http {
namespace {

constexpr std::size_t kLargestBody = std::size_t{16} << 20;
constexpr long kConnectSeconds = 10;
constexpr long kSilentSeconds = 60;

using HeaderList = std::unique_ptr<curl_slist, void (*)(curl_slist*)>;

struct Transfer {
  CURL* handle;
  const Request& request;
  const Options& options;
  Response response = {};
  std::exception_ptr failure = nullptr;
};

int status_of(CURL* handle) {
  long status = 0;
  curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
  return static_cast<int>(status);
}

std::string origin_of(const Request& request) {
  const auto url = parse_url(request.url);
  return url ? url->origin() : "an invalid URL";
}

std::size_t take_body(char* data, std::size_t /*one*/, std::size_t size, void* context) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  try {
    if (transfer.request.sink && status_of(transfer.handle) / 100 == 2) {
      transfer.request.sink({data, size});
    } else if (transfer.response.body.append(data, size).size() > kLargestBody) {
      throw Error(origin_of(transfer.request) + ": the response is larger than 16 MB");
    }
    return size;
  } catch (...) {
    transfer.failure = std::current_exception();
    return size + 1;
  }
}

int is_cancelled(void* context, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return static_cast<Transfer*>(context)->options.cancelled() ? 1 : 0;
}

HeaderList header_list(const Headers& headers) {
  HeaderList list(curl_slist_append(nullptr, "Expect:"), curl_slist_free_all);
  for (const auto& [name, value] : headers) {
    const std::string line = name + ": " + value;
    if (line.find_first_of("\r\n") != std::string::npos) {
      throw Error("an HTTP header holds a line break");
    }
    if (!list || curl_slist_append(list.get(), line.c_str()) == nullptr) {
      throw std::bad_alloc();
    }
  }
  return list;
}

Headers response_headers(CURL* handle) {
  Headers headers;
  curl_header* header = nullptr;
  while ((header = curl_easy_nextheader(handle, CURLH_HEADER, -1, header)) != nullptr) {
    headers[lower_case(header->name)] = header->value;
  }
  return headers;
}

void apply(CURL* handle, const Options& options) {
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_USERAGENT, "tupletrail");
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, kSilentSeconds);
  if (options.timeout) {
    curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, static_cast<long>(options.timeout->count()));
  }
  if (!options.ca_file.empty()) {
    curl_easy_setopt(handle, CURLOPT_CAINFO, options.ca_file.c_str());
  }
  if (!options.username.empty()) {
    curl_easy_setopt(handle, CURLOPT_USERNAME, options.username.c_str());
    curl_easy_setopt(handle, CURLOPT_PASSWORD, options.password.c_str());
  }
}

void apply(CURL* handle, const Request& request) {
  curl_easy_setopt(handle, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (request.method == "POST" || request.method == "PUT") {
    curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(request.body.size()));
    // Given a null pointer, libcurl would read the standard input.
    curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
  }
}

CURL* new_handle() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURL* handle = started == CURLE_OK ? curl_easy_init() : nullptr;
  if (handle == nullptr) {
    throw Error("libcurl could not start");
  }
  return handle;
}

std::string url_part(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  curl_url_get(url, part, &text, 0);
  const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
  return text == nullptr ? "" : text;
}

}  // namespace

Client::Client(Options options)
    : options_(std::move(options)), handle_(new_handle(), curl_easy_cleanup) {}

Response Client::send(const Request& request) {
  CURL* handle = handle_.get();
  Transfer transfer{handle, request, options_};
  const HeaderList headers = header_list(request.headers);
  std::array<char, CURL_ERROR_SIZE> detail{};
  apply(handle, options_);
  apply(handle, request);
  curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, detail.data());
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_body);
  curl_easy_setopt(handle, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, is_cancelled);
  curl_easy_setopt(handle, CURLOPT_XFERINFODATA, &transfer);
  curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);

  const CURLcode result = curl_easy_perform(handle);
  transfer.response.status = status_of(handle);
  transfer.response.headers = response_headers(handle);
  curl_easy_reset(handle);  // forgets the pointers above, and keeps the connection

  if (transfer.failure) {
    std::rethrow_exception(transfer.failure);
  }
  if (result == CURLE_ABORTED_BY_CALLBACK) {
    throw Error("interrupted while waiting for " + origin_of(request));
  }
  if (result != CURLE_OK) {
    throw NoResponse(fmt::format("{}: {}", origin_of(request),
                                 detail[0] == '\0' ? curl_easy_strerror(result) : detail.data()));
  }
  return std::move(transfer.response);
}

void Client::reach(const std::string& url) {
  curl_easy_setopt(handle_.get(), CURLOPT_CONNECT_ONLY, 1L);
  send({.method = "GET", .url = url});
}

std::optional<Url> parse_url(const std::string& text) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, text.c_str(), 0) != CURLUE_OK) {
    return std::nullopt;
  }
  const auto part = [&](CURLUPart which) { return url_part(parsed.get(), which); };
  const std::string port = part(CURLUPART_PORT);
  Url url{.scheme = part(CURLUPART_SCHEME),
          .host = part(CURLUPART_HOST) + (port.empty() ? "" : ":" + port),
          .path = part(CURLUPART_PATH),
          .has_credentials = !(part(CURLUPART_USER) + part(CURLUPART_PASSWORD)).empty(),
          .has_query = !(part(CURLUPART_QUERY) + part(CURLUPART_FRAGMENT)).empty()};
  url.path.erase(url.path.find_last_not_of('/') + 1);
  return url.scheme == "http" || url.scheme == "https" ? std::optional(url) : std::nullopt;
}

std::string percent_encode(std::string_view text, std::string_view kept) {
  constexpr std::string_view kUnreserved =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~";
  std::string encoded;
  for (const char letter : text) {
    if (kUnreserved.find(letter) != std::string::npos || kept.find(letter) != std::string::npos) {
      encoded += letter;
    } else {
      encoded += fmt::format("%{:02X}", static_cast<unsigned char>(letter));
    }
  }
  return encoded;
}

}  // namespace tupletrail::http
