// Results are in lower-case hex.
#pragma once

#include <string>
#include <string_view>

namespace tupletrail::auth {

std::string random_secret();  // 256 bits
std::string sha256(std::string_view text);
std::string hmac_sha256(std::string_view key, std::string_view text);

// Takes the same time wherever they differ.
bool same_secret(std::string_view one, std::string_view other);

}  // namespace tupletrail::auth
