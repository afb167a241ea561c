#include "serve/web/page.hpp"

#include "serve/web/embedded.hpp"

namespace tupletrail::web {
namespace {

// With Trusted Types required and no policy allowed, the browser refuses to parse any string as
// HTML.
constexpr Header kHeaders[] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'; trusted-types 'none'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cache-Control", "no-cache"},
};

std::string_view content_type(std::string_view name) {
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  if (name.ends_with(".svg")) return "image/svg+xml";
  return "text/html; charset=utf-8";
}

}  // namespace

std::optional<File> find_file(std::string_view path) {
  if (!path.starts_with('/')) return std::nullopt;
  const auto files = embedded_files();
  const std::string_view name = path == "/" ? files.front().name : path.substr(1);
  for (const EmbeddedFile& file : files) {
    if (file.name == name) return File{content_type(name), file.body};
  }
  return std::nullopt;
}

std::span<const Header> headers() {
  return kHeaders;
}

}  // namespace tupletrail::web
