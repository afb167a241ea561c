// From a request to its reply: limits, credentials, the route, and what a failure is called.
#pragma once

#include "serve/auth/rate_limiter.hpp"
#include "serve/api/instance.hpp"
#include "clients/http/message.hpp"
#include "serve/metrics.hpp"
#include "serve/api/routes.hpp"

namespace tupletrail::serve {

class Service {
 public:
  explicit Service(Instance& instance)
      : instance_(instance), rate_limiter_(instance.config.api.rate_limit) {}

  Reply answer(const Request& request);

 private:
  Reply answer_openly(const Request& request);
  Reply answer_api(const Request& request, const Match& match, std::string& caller_name);
  Reply call(const Request& request, const Match& match, postgres::Connection& connection,
             const auth::Caller& caller);
  void check_rate(const auth::Caller& caller);

  Instance& instance_;
  auth::RateLimiter rate_limiter_;
  Metrics metrics_;
};

}  // namespace tupletrail::serve
