#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace tupletrail::pure {

inline constexpr size_t kMaxStatementBytes = 4096;

struct RedactedStatement {
  std::array<char, kMaxStatementBytes> bytes;
  size_t length = 0;

  [[nodiscard]] std::string_view view() const { return {bytes.data(), length}; }
};

// `sql` with $n for each literal, and one space for each run of comments and white space. It is cut
// between tokens: at the limit, or where it is not certain what is a literal.
RedactedStatement redact_statement(std::string_view sql);

}  // namespace tupletrail::pure
