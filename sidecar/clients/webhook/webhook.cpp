#include "clients/webhook/webhook.hpp"

#include <fmt/format.h>

#include "base/json_text.hpp"
#include "clients/http/client.hpp"

namespace tupletrail::notify {
namespace {

constexpr int kAttempts = 3;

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
  std::string json = R"({"v":1,"kind":")";
  event::append_escaped(json, message.kind);
  json += R"(","text":")";
  event::append_escaped(json, without_markup(message.text));
  return json + fmt::format(R"(","items":[{}]}})", fmt::join(message.items, ","));
}

void send(const NotifyConfig& config, const Message& message,
          const std::function<bool()>& cancelled) {
  http::Client client(
      {.ca_file = config.ca_file, .timeout = config.timeout, .cancelled = cancelled});
  const std::string json = body(message);
  http::Request request{
      .method = "POST", .url = config.url, .headers = config.headers, .body = json};
  request.headers.emplace("content-type", "application/json");
  for (int attempt = 1;; ++attempt) {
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
    if (attempt == kAttempts || cancelled() || !signals::sleep_for(std::chrono::seconds(1))) {
      throw http::Error("could not call the notify webhook: " + problem);
    }
  }
}

}  // namespace tupletrail::notify
