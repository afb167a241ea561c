#pragma once

#include <array>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace tupletrail::crypto {

class Sha256 {
 public:
  Sha256();
  void add(std::string_view bytes);
  std::string finish();  // in hex

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

using Hash = std::array<char, 32>;

// Of the pieces, one after another.
Hash sha256(std::initializer_list<std::string_view> pieces);
std::string sha256_hex(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);
std::string md5_base64(std::string_view bytes);
// Empty if the text is not that.
std::string from_base64url(std::string text);

}  // namespace tupletrail::crypto
