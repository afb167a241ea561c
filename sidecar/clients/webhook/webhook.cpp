#include "clients/webhook/webhook.hpp"

#include <fmt/format.h>

#include "base/retry.hpp"
#include "clients/http/client.hpp"

namespace tupletrail::webhook {
namespace {

constexpr Retry::Policy kRetries{.first_pause = std::chrono::seconds(1),
                                 .longest_pause = std::chrono::seconds(1),
                                 .most_attempts = 3};

// Chat services read <!channel> and <url|label> as markup, and the text can quote audited data.
std::string without_markup(std::string text) {
  for (auto at = text.find('<'); at != std::string::npos; at = text.find('<', at + 1)) {
    if (at + 1 < text.size() && text[at + 1] != ' ' && text[at + 1] != '=') {
      text.insert(at + 1, " ");
    }
  }
  return text;
}

}  // namespace

std::string body(const Message& message) {
  return json::Object{{"v", 1},
                      {"kind", message.kind},
                      {"text", without_markup(message.text)},
                      {"items", message.items}}
      .text();
}

void send(const Config& config, const Message& message, const Cancelled& cancelled) {
  http::Client client(
      {.ca_file = config.ca_file, .timeout = config.timeout, .cancelled = cancelled});
  const std::string json = body(message);
  http::Request request{
      .method = "POST", .url = config.url, .headers = config.headers, .body = json};
  request.headers.emplace("content-type", "application/json");
  Retry retry(kRetries, cancelled);
  while (true) {
    std::string problem;
    try {
      const http::Response response = client.send(request);
      if (response.ok()) {
        return;
      }
      problem = fmt::format("it answered with status {}", response.status);
    } catch (const http::Error& error) {
      problem = error.what();
    }
    if (!retry.pause()) {
      throw http::Error("could not call the notify webhook: " + problem);
    }
  }
}

}  // namespace tupletrail::webhook
