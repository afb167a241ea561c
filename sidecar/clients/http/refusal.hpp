#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace tupletrail::http {

enum class Status : std::uint16_t {
  kOk = 200,
  kCreated = 201,
  kAccepted = 202,
  kNoContent = 204,
  kBadRequest = 400,
  kUnauthorized = 401,
  kForbidden = 403,
  kNotFound = 404,
  kMethodNotAllowed = 405,
  kConflict = 409,
  kTooLarge = 413,
  kTooManyRequests = 429,
  kInternal = 500,
  kUnavailable = 503,
  kTimeout = 504
};

// Ends a request. The message is shown to the caller.
class Refusal : public std::runtime_error {
 public:
  Refusal(Status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  [[nodiscard]] Status status() const { return status_; }

 private:
  Status status_;
};

inline Refusal bad_request(const std::string& message) {
  return {Status::kBadRequest, message};
}

}  // namespace tupletrail::http
