// Kinds of value that several sections have.
#pragma once

#include <optional>
#include <string>

#include "clients/http/client.hpp"
#include "clients/http/server.hpp"
#include "config/value.hpp"

namespace tupletrail {

inline constexpr std::string_view kTopicLetters = "abcdefghijklmnopqrstuvwxyz0123456789_.-";

// Starts with a lower-case letter or a digit, and goes on with those and `others`.
bool is_name(std::string_view text, std::string_view others);
// "host:port" or "[v6 address]:port".
std::optional<http::Address> parse_address(std::string_view text);

std::string read_name(const Value& value);
std::string read_line(const Value& value);
std::string read_folder(const Value& value);
std::string read_file_name(const Value& value);
http::Url read_url(const Value& value);
std::string read_server_url(const Value& value);  // without credentials or a closing slash
std::vector<std::string> read_command(const Value& value);  // a program and its arguments
std::string read_conninfo(const Value& value);

}  // namespace tupletrail
