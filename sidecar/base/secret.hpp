#pragma once

#include <string>
#include <string_view>

namespace tupletrail::crypto {

std::string random_secret();  // 256 bits, in hex

// Takes the same time wherever they differ.
bool same_secret(std::string_view one, std::string_view other);

}  // namespace tupletrail::crypto
