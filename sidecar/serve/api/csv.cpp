#include "serve/api/csv.hpp"

#include <fmt/format.h>

#include <array>

#include "base/json_object.hpp"
#include "base/quotes.hpp"

namespace tupletrail::api {
namespace {

constexpr auto kColumns = std::to_array<std::string_view>(
    {"id",        "at",      "source",      "schema",      "table",    "op",
     "key",       "old_key", "old",         "new",         "masked",   "as_text",
     "actor",     "login",   "role",        "application", "client",   "context",
     "statement", "txid",    "tx_at",       "seq",         "orphaned", "tags",
     "old_tags",  "hashed",  "masked_json", "erased",      "erased_by"});
constexpr std::size_t kDigitsOfSpreadsheet = 15;

bool would_be_computed(std::string_view text) {
  const std::size_t start = text.find_first_not_of(' ');
  return start != std::string_view::npos &&
         std::string_view("=+-@\t\r\n'").find(text[start]) != std::string_view::npos;
}

// As 007, 1e5 and 12345678901234567 would.
bool would_lose_digits(std::string_view text) {
  if (text.size() < 2 || text.find_first_not_of("0123456789.eE+-") != std::string_view::npos ||
      text.find_first_of("0123456789.") != 0 || text.find('-') != text.rfind('-') ||
      text.find('.') != text.rfind('.')) {
    return false;
  }
  return text.starts_with('0') || text.size() > kDigitsOfSpreadsheet ||
         text.find_first_not_of("0123456789") != std::string_view::npos;
}

}  // namespace

std::string csv_header() {
  return fmt::format("\xef\xbb\xbf{}\r\n", fmt::join(kColumns, ","));
}

std::string csv_line(std::string_view event) {
  const json::ParsedObject object = json::ParsedObject::parse(event).value();
  std::string line;
  for (const std::string_view column : kColumns) {
    line += csv_cell(object.text(column));
    line += column == kColumns.back() ? "\r\n" : ",";
  }
  return line;
}

std::string csv_cell(std::string_view text) {
  if (text.empty()) {
    return "";
  }
  const bool needs_apostrophe = would_be_computed(text) || would_lose_digits(text);
  return needs_apostrophe ? in_quotes(fmt::format("'{}", text)) : in_quotes(text);
}

}  // namespace tupletrail::api
