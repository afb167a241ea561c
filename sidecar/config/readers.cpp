#include "config/readers.hpp"

#include "base/quantity.hpp"
#include "base/text.hpp"
#include "clients/postgres/connection.hpp"

namespace tupletrail {
namespace {

// libpq takes these slips as a host's or database's name, which its errors then quote.
bool misplaces_password(const std::string& text) {
  const std::string lower = lower_case(text);
  if (lower.starts_with("postgresql://") || lower.starts_with("postgres://")) {
    const std::size_t credentials_end = lower.find_first_of("@/", lower.find("//") + 2);
    return credentials_end != std::string::npos &&
           lower.find('@', credentials_end + 1) < lower.find('?', credentials_end);
  }
  if (lower.find('=') == std::string::npos) {
    return lower.find_first_of(":@") != std::string::npos;
  }
  const std::size_t keyword = lower.find("password=");
  const std::string_view before = trimmed(std::string_view(lower).substr(0, keyword));
  return keyword != std::string::npos &&
         (before.ends_with(',') || before.ends_with(';') || before.ends_with('='));
}

}  // namespace

std::optional<http::Address> parse_address(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  const auto port = parse_integer(text.substr(colon + 1));
  if (colon == std::string_view::npos || !port || *port < 1 || *port > UINT16_MAX) {
    return std::nullopt;
  }
  std::string_view host = text.substr(0, colon);
  const bool is_v6 = host.starts_with('[') && host.ends_with(']');
  if (is_v6) {
    host = host.substr(1, host.size() - 2);
  }
  if (!is_made_of(lower_case(host), std::string(kTopicLetters) + (is_v6 ? ":%" : ""), 253)) {
    return std::nullopt;
  }
  return http::Address{std::string(host), static_cast<std::uint16_t>(*port)};
}

bool is_name(std::string_view text, std::string_view others) {
  const std::string plain = "abcdefghijklmnopqrstuvwxyz0123456789";
  return text.size() <= 200 && text.find_first_of(plain) == 0 &&
         text.find_first_not_of(plain + std::string(others)) == std::string_view::npos;
}

std::string read_name(const Value& value) {
  constexpr std::string_view kWhat =
      "a name of lower-case letters, digits, dots, dashes and underscores";
  std::string text = value.text(kWhat);
  if (!is_name(text, "._-")) {
    value.expected(kWhat);
  }
  return text;
}

std::string read_line(const Value& value) {
  std::string text = value.text("one line of text");
  if (text.find_first_of("\r\n") != std::string::npos) {
    value.fail("holds a line break");
  }
  return text;
}

std::string read_folder(const Value& value) {
  constexpr std::string_view kWhat = "a folder's full path, starting with /";
  std::string path = value.text(kWhat);
  if (!path.starts_with('/')) {
    value.expected(kWhat);
  }
  return path;
}

http::Url read_url(const Value& value) {
  const auto parsed = http::parse_url(value.text("a URL"));
  if (!parsed) {
    value.fail("expected an http:// or https:// URL (the value is not shown)");
  }
  return *parsed;
}

std::string read_server_url(const Value& value) {
  const http::Url parsed = read_url(value);
  if (parsed.has_credentials || parsed.has_query) {
    value.fail("expected a URL without a query or credentials, which have keys of their own");
  }
  return parsed.origin() + parsed.path;
}

// A key that was pasted in its file's place must not reach a message.
std::string read_file_name(const Value& value) {
  std::string name = value.text("a file's name");
  if (name.empty() || name.find("-----BEGIN") != std::string::npos) {
    value.fail("expected a file's name");
  }
  return name;
}

// Its arguments may be secret.
std::vector<std::string> read_command(const Value& value) {
  constexpr std::string_view kWhat =
      "a program and its arguments, as a list such as [/usr/bin/helper, --now]; no shell is used";
  std::vector<std::string> words;
  for (const Value& item : value.items()) {
    words.push_back(item.secret(kWhat));
  }
  if (words.empty() || words.front().empty() ||
      (words.size() == 1 && words.front().find(' ') != std::string::npos)) {
    value.fail("expected " + std::string(kWhat));
  }
  return words;
}

std::string read_conninfo(const Value& value) {
  constexpr std::string_view kWhat =
      R"(a libpq connection string such as "host=db dbname=shop", or a postgresql:// URI)";
  std::string text = value.text(kWhat);
  if (!postgres::valid_conninfo(text) || misplaces_password(text)) {
    value.fail("expected " + std::string(kWhat) +
               " with any @, / or % in its password percent-encoded (the value is not shown)");
  }
  return text;
}

}  // namespace tupletrail
