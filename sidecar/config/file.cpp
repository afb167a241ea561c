#include "config/file.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <fstream>
#include <sstream>
#include <system_error>

#include "base/exit.hpp"

namespace tupletrail {
namespace {

constexpr std::size_t kMaxFileBytes = std::size_t{1} << 20;

// What is wrong with a line that looks right in an editor.
std::string_view invisible_cause(const std::string& text, int line_number) {
  std::istringstream lines(text);
  std::string line;
  while (line_number-- > 0 && std::getline(lines, line)) {
  }
  if (line.find("\xc2\xa0") != std::string::npos) {
    return "; this line has a no-break space, which YAML does not count as a space";
  }
  return line.find('\t') < line.find_first_not_of(" \t") ? "; this line is indented with a tab"
                                                         : "";
}

}  // namespace

std::string read_config_file(const std::string& file) {
  std::ifstream input(file, std::ios::binary);
  std::string text(kMaxFileBytes + 1, '\0');
  input.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!input.is_open() || input.bad()) {
    throw UsageError(fmt::format("{}: {}; name the configuration file with --config", file,
                                 std::generic_category().message(errno)));
  }
  text.resize(static_cast<std::size_t>(input.gcount()));
  if (text.size() > kMaxFileBytes) {
    throw UsageError(fmt::format("{}: larger than the limit of 1 MB", file));
  }
  return text;
}

void parse_config_text(const std::string& text, const std::string& file,
                       const std::function<void(const Value&)>& read) {
  try {
    const yaml::Node root = yaml::parse(text);
    read(Value(root, ""));
  } catch (const yaml::Error& error) {
    throw UsageError(fmt::format("{}:{}: {}{}", file, error.line(), error.what(),
                                 invisible_cause(text, error.line())));
  }
}

}  // namespace tupletrail
