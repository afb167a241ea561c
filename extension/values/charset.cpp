#include "values/charset.hpp"

#include "text/json_string.hpp"

namespace tupletrail {
namespace {

Oid conversion_to_utf8() {
  static Oid conversion = InvalidOid;
  if (!OidIsValid(conversion)) {
    conversion = FindDefaultConversion(get_namespace_oid("pg_catalog", false),
                                       GetDatabaseEncoding(), PG_UTF8);
  }
  return conversion;
}

// Converts at most one piece, and returns how many bytes of it were good.
size_t convert_piece(std::string_view bytes) {
  constexpr size_t kPieceBytes = 1024;
  const int length = static_cast<int>(std::min(bytes.size(), kPieceBytes));
  if (GetDatabaseEncoding() == PG_SQL_ASCII) {
    return pg_encoding_verifymbstr(PG_UTF8, bytes.data(), length);
  }
  if (!OidIsValid(conversion_to_utf8())) return IS_HIGHBIT_SET(bytes.front()) ? 0 : 1;

  std::array<unsigned char, kPieceBytes * MAX_CONVERSION_GROWTH + 1> discarded;
  auto* source = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  return pg_do_encoding_conversion_buf(conversion_to_utf8(), GetDatabaseEncoding(), PG_UTF8, source,
                                       length, discarded.data(), discarded.size(), true);
}

size_t convertible_length(std::string_view bytes) {
  size_t length = 0;
  while (length < bytes.size()) {
    const size_t converted = convert_piece(bytes.substr(length));
    if (converted == 0) break;
    length += converted;
  }
  return length;
}

}  // namespace

bool converts_to_utf8(std::string_view bytes) {
  return database_is_utf8() || pure::is_ascii(bytes) || convertible_length(bytes) == bytes.size();
}

std::string_view made_convertible(std::string_view bytes) {
  if (converts_to_utf8(bytes)) return bytes;
  char* const start = allocate<char>(bytes.size());
  char* end = start;
  while (!bytes.empty()) {
    const size_t good = bytes.copy(end, convertible_length(bytes));
    end += good;
    bytes.remove_prefix(good);
    if (bytes.empty()) break;
    *end++ = '?';
    const size_t character = pg_encoding_mblen(GetDatabaseEncoding(), bytes.data());
    bytes.remove_prefix(std::min(character, bytes.size()));
  }
  return {start, end};
}

}  // namespace tupletrail
