// The JSON bodies of requests. Both throw an http::Refusal.
#pragma once

#include <string>
#include <string_view>

#include "serve/auth/tokens.hpp"

namespace tupletrail::api {

auth::TokenRequest read_token_request(std::string_view body);
std::string read_check_name(std::string_view body);

}  // namespace tupletrail::api
