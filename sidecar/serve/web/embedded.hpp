// The page's files, which embed.cmake compiles in.
#pragma once

#include <span>
#include <string_view>

namespace tupletrail::web {

struct EmbeddedFile {
  std::string_view name;
  std::string_view body;
};

// The first is the page itself.
std::span<const EmbeddedFile> embedded_files();

}  // namespace tupletrail::web
