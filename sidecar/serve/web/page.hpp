// The web page, as a server hands it out.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <utility>

namespace tupletrail::web {

struct File {
  std::string_view content_type;
  std::string_view body;
};

// `path` is a request's: "/" for the page, or "/app.js" and so on.
std::optional<File> find_file(std::string_view path);

using Header = std::pair<std::string_view, std::string_view>;

// To be sent with every file.
std::span<const Header> headers();

}  // namespace tupletrail::web
