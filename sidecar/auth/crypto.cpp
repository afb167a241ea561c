#include "auth/crypto.hpp"

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include <array>
#include <stdexcept>

namespace tupletrail::auth {
namespace {

using Bytes = std::array<unsigned char, 32>;

std::string hex_if(bool succeeded, const Bytes& bytes) {
  if (!succeeded) {
    throw std::runtime_error("OpenSSL failed to give a hash or random bytes");
  }
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

}  // namespace

std::string random_secret() {
  Bytes bytes{};
  return hex_if(RAND_bytes(bytes.data(), bytes.size()) == 1, bytes);
}

std::string sha256(std::string_view text) {
  Bytes digest{};
  return hex_if(
      EVP_Digest(text.data(), text.size(), digest.data(), nullptr, EVP_sha256(), nullptr) == 1,
      digest);
}

std::string hmac_sha256(std::string_view key, std::string_view text) {
  Bytes digest{};
  return hex_if(EVP_Q_mac(nullptr, "HMAC", nullptr, "SHA256", nullptr, key.data(), key.size(),
                          reinterpret_cast<const unsigned char*>(text.data()), text.size(),
                          digest.data(), digest.size(), nullptr) != nullptr,
                digest);
}

bool same_secret(std::string_view one, std::string_view other) {
  return one.size() == other.size() && CRYPTO_memcmp(one.data(), other.data(), one.size()) == 0;
}

}  // namespace tupletrail::auth
