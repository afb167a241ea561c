#include "clients/http/message.hpp"

namespace tupletrail::http {
namespace {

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

}  // namespace

Reply json_reply(json::Object body, Status status) {
  return {.status = status, .body = std::move(body).text()};
}

Reply text_reply(std::string text, Status status) {
  return {.status = status, .body = std::move(text), .content_type = "text/plain"};
}

Reply error_reply(const Refusal& refusal) {
  const json::Object error{{"code", error_code(refusal.status())}, {"message", refusal.what()}};
  Reply reply = json_reply({{"error", error}}, refusal.status());
  if (reply.status == Status::kTooManyRequests || reply.status == Status::kUnavailable) {
    reply.headers.emplace_back("Retry-After", "1");
  } else if (reply.status == Status::kUnauthorized) {
    reply.headers.emplace_back("WWW-Authenticate", "Bearer");
  }
  return reply;
}

Reply wrong_method(const std::string& allowed) {
  Reply reply = error_reply({Status::kMethodNotAllowed, "this route takes " + allowed});
  reply.headers.emplace_back("Allow", allowed);
  return reply;
}

Reply no_such_route() {
  return error_reply({Status::kNotFound, "there is no such route"});
}

}  // namespace tupletrail::http
