#include "serve/service.hpp"

#include <fmt/core.h>

#include "serve/auth/signature.hpp"
#include "base/json_string.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "clients/http/server.hpp"
#include "serve/web/page.hpp"

namespace tupletrail::serve {
namespace {

using api::Refusal;
using api::Status;
using Clock = std::chrono::steady_clock;

std::string_view error_code(Status status) {
  static const std::map<Status, std::string_view> kCodes{
      {Status::kBadRequest, "bad_request"},
      {Status::kUnauthorized, "unauthorized"},
      {Status::kForbidden, "forbidden"},
      {Status::kNotFound, "not_found"},
      {Status::kMethodNotAllowed, "method_not_allowed"},
      {Status::kConflict, "conflict"},
      {Status::kTooLarge, "too_large"},
      {Status::kTooManyRequests, "too_many_requests"},
      {Status::kInternal, "internal"},
      {Status::kUnavailable, "unavailable"},
      {Status::kTimeout, "timeout"}};
  return kCodes.at(status);
}

Reply wrong_method(const std::string& allowed) {
  Reply reply = error_reply({Status::kMethodNotAllowed, "this route takes " + allowed});
  reply.headers.emplace_back("Allow", allowed);
  return reply;
}

Reply no_such_route() {
  return error_reply({Status::kNotFound, "there is no such route"});
}

Refusal database_away() {
  return {Status::kUnavailable, "the database is not available; try again"};
}

// The database's words go only to the log: they could quote what the caller may not read.
Refusal as_refusal(const std::exception& error) {
  if (const auto* refusal = dynamic_cast<const Refusal*>(&error)) {
    return *refusal;
  }
  if (const auto* failure = dynamic_cast<const postgres::Error*>(&error)) {
    const std::string& state = failure->sqlstate();
    if (is_outage(*failure)) {
      log::debug("a request failed: {}", error.what());
      return database_away();
    }
    if (state == "57014") {  // query_canceled
      return api::took_too_long();
    }
    if (state.starts_with("22") || state == "54001") {  // data exception, or nested too deep
      log::debug("a request failed: {}", error.what());
      return api::bad_request("a key or another value is not valid for its type");
    }
  }
  log::error("a request failed: {}", error.what());
  return {Status::kInternal, "the request failed; the server's log says why"};
}

std::string bearer_secret(const Request& request) {
  const std::vector<std::string> words = api::split(request.header("authorization"), " \t");
  if (words.size() != 2 || lower_case(words[0]) != "bearer") {
    throw Refusal(Status::kUnauthorized,
                  "send a token in the header Authorization: Bearer <token>");
  }
  return words[1];
}

Refusal unknown_token() {
  return {Status::kUnauthorized, "the token is unknown, revoked or expired"};
}

auth::SignedRequest signed_parts(const Request& request) {
  return {request.header("x-app-id"),
          request.header("x-timestamp"),
          request.header("x-nonce"),
          request.header("x-signature"),
          request.method,
          request.target,
          request.body};
}

// Counts a request as open until the last of its reply is written.
class OpenRequest {
 public:
  explicit OpenRequest(Instance& instance) : open_(instance.open_requests) {
    if (open_.rank() > kMostOpenRequests) {
      throw Refusal(Status::kTooManyRequests,
                    fmt::format("{} requests are open; try again", kMostOpenRequests));
    }
    if (!signals::stop_requested()) {
      before_stop_.emplace(instance.open_before_stop);
    }
  }

 private:
  Held open_;
  std::optional<Held> before_stop_;
};

Reply plain_text(Status status, std::string text) {
  return {.status = status, .body = std::move(text), .content_type = "text/plain"};
}

Reply file_reply(const web::File& file) {
  Reply reply{.body = std::string(file.body), .content_type = std::string(file.content_type)};
  for (const auto& [name, value] : web::headers()) {
    reply.headers.emplace_back(name, value);
  }
  return reply;
}

}  // namespace

Reply error_reply(const Refusal& refusal) {
  Reply reply{
      .status = refusal.status(),
      .body = fmt::format(R"({{"error":{{"code":"{}","message":{}}}}})",
                          error_code(refusal.status()), event::json_string(refusal.what()))};
  if (reply.status == Status::kTooManyRequests || reply.status == Status::kUnavailable) {
    reply.headers.emplace_back("Retry-After", "1");
  } else if (reply.status == Status::kUnauthorized) {
    reply.headers.emplace_back("WWW-Authenticate", "Bearer");
  }
  return reply;
}

Reply Service::answer(const Request& request) {
  if (!request.path().starts_with("/api/")) {
    return answer_openly(request);
  }
  const auto began = Clock::now();
  const Match match = find_route(request.method, request.path());
  std::string caller = "-";
  Reply reply;
  try {
    reply = answer_api(request, match, caller);
  } catch (const std::exception& error) {
    reply = error_reply(as_refusal(error));
  }
  reply.headers.emplace_back("Cache-Control", "no-store");
  reply.headers.emplace_back("X-Content-Type-Options", "nosniff");
  // Not the URL, whose filters hold audited values.
  const std::string route = match.route != nullptr ? match.route->path : "unknown";
  log::debug("{} {} {} {}", caller, request.method, route, static_cast<int>(reply.status));
  metrics_.count(route, reply.status, Clock::now() - began);
  return reply;
}

Reply Service::answer_openly(const Request& request) {
  const std::string_view path = request.path();
  const bool draining = instance_.drained_by_admin || signals::stop_requested();
  Reply reply;
  if (path == "/healthz") {
    reply = plain_text(Status::kOk, "ok\n");
  } else if (path == "/readyz") {
    reply = draining                ? plain_text(Status::kUnavailable, "draining\n")
            : instance_.database_up ? plain_text(Status::kOk, "ready\n")
                                    : plain_text(Status::kUnavailable, "no database\n");
  } else if (path == "/metrics") {
    reply.body = metrics_.text(
        {instance_.database_up, draining, instance_.open_requests, instance_.pool.load()});
    reply.content_type = "text/plain; version=0.0.4; charset=utf-8";
  } else if (const auto file = web::find_file(path)) {
    reply = file_reply(*file);
  } else {
    return no_such_route();
  }
  return request.method == "GET" || request.method == "HEAD" ? reply : wrong_method("GET");
}

// What can be refused without the database is, so that it takes no connection.
Reply Service::answer_api(const Request& request, const Match& match, std::string& caller_name) {
  const auto open = std::make_shared<OpenRequest>(instance_);
  const auth::Role role = role_needed(match.route != nullptr ? match.route->path : request.path());
  const auth::SignedRequest signature = signed_parts(request);
  std::string secret;
  if (role == auth::Role::kApp) {
    auth::check_form(signature);
  } else if (secret = bearer_secret(request); !auth::has_form_of_secret(secret)) {
    throw unknown_token();
  }
  Reply reply;
  instance_.pool.run([&](postgres::Connection& connection) {
    auth::Caller caller;
    if (role == auth::Role::kApp) {
      caller = auth::check_signature(connection, signature);
      // Before the rate, or a request that was refused could be replayed later.
      auth::spend_nonce(connection, signature);
    } else if (const auto token = auth::find_bearer(connection, secret)) {
      caller = token->caller;
    } else {
      throw unknown_token();
    }
    caller_name = caller.name;
    check_rate(caller);
    if (role == auth::Role::kAdmin && caller.role != auth::Role::kAdmin) {
      throw Refusal(Status::kForbidden, "this route needs an admin's token");
    }
    reply = call(request, match, connection, caller);
  });
  if (reply.more) {
    reply.more = [this, open, more = std::move(reply.more)] {
      if (instance_.giving_up) {
        throw std::runtime_error("api.drain_timeout has passed");
      }
      return more();
    };
  }
  return reply;
}

Reply Service::call(const Request& request, const Match& match, postgres::Connection& connection,
                    const auth::Caller& caller) {
  if (match.route == nullptr) {
    return match.allowed_methods.empty() ? no_such_route() : wrong_method(match.allowed_methods);
  }
  return match.route->answer({instance_, connection, caller,
                              api::Parameters(request.query(), match.route->parameters),
                              api::decode_url(match.path_value), request.body});
}

void Service::check_rate(const auth::Caller& caller) {
  if (!rate_limiter_.admit(caller.name, Clock::now())) {
    throw Refusal(Status::kTooManyRequests,
                  fmt::format("this token has passed its limit of {} requests a second",
                              instance_.config.api.rate_limit));
  }
}

}  // namespace tupletrail::serve
