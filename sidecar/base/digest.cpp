#include "base/digest.hpp"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "base/text.hpp"

namespace tupletrail::crypto {
namespace {

struct Digest {
  std::array<unsigned char, EVP_MAX_MD_SIZE> bytes{};
  unsigned size = 0;

  [[nodiscard]] std::string text() const { return {bytes.begin(), bytes.begin() + size}; }
};

void require(bool succeeded) {
  if (!succeeded) {
    throw std::runtime_error("OpenSSL could not compute a digest");
  }
}

}  // namespace

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  require(context_ && EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) == 1);
}

void Sha256::add(std::string_view bytes) {
  require(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1);
}

std::string Sha256::finish() {
  Digest digest;
  require(EVP_DigestFinal_ex(context_.get(), digest.bytes.data(), &digest.size) == 1);
  return hex(digest.text());
}

// EVP allocates for each hash, which takes longer than hashing a short value. So this uses the
// functions that OpenSSL 3 has deprecated.
Hash sha256(std::initializer_list<std::string_view> pieces) {
  SHA256_CTX context;
  SHA256_Init(&context);
  for (const std::string_view piece : pieces) {
    SHA256_Update(&context, piece.data(), piece.size());
  }
  Hash hash{};
  SHA256_Final(reinterpret_cast<unsigned char*>(hash.data()), &context);
  return hash;
}

std::string sha256_hex(std::string_view bytes) {
  const Hash hash = sha256({bytes});
  return hex({hash.data(), hash.size()});
}

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
  Digest digest;
  require(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
               reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
               digest.bytes.data(), &digest.size) != nullptr);
  return digest.text();
}

std::string md5_base64(std::string_view bytes) {
  Digest md5;
  require(EVP_Digest(bytes.data(), bytes.size(), md5.bytes.data(), &md5.size, EVP_md5(), nullptr) ==
          1);
  Digest encoded;
  encoded.size =
      EVP_EncodeBlock(encoded.bytes.data(), md5.bytes.data(), static_cast<int>(md5.size));
  return encoded.text();
}

std::string from_base64url(std::string text) {
  const std::size_t size = text.size() * 3 / 4;
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  text.append((4 - text.size() % 4) % 4, '=');
  std::string bytes(text.size(), '\0');
  const int decoded = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                      reinterpret_cast<const unsigned char*>(text.data()),
                                      static_cast<int>(text.size()));
  bytes.resize(decoded < 0 ? 0 : size);
  return bytes;
}

}  // namespace tupletrail::crypto
