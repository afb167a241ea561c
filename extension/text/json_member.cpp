#include "text/json_member.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

#include "text/json_escape.hpp"
#include "text/pure.hpp"

namespace tupletrail::pure {
namespace {

class JsonCursor {
 public:
  explicit JsonCursor(std::string_view json) : rest_(json) {}

  bool is_at_end() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_.empty();
  }

  bool take(char symbol) {
    if (is_at_end() || rest_.front() != symbol) return false;
    rest_.remove_prefix(1);
    return true;
  }

  // Empty if it does not end. Brackets are only counted, so any depth will do.
  std::string_view take_value() {
    if (is_at_end()) return {};
    const bool is_bare = std::string_view("\"[{").find(rest_.front()) == std::string_view::npos;
    const size_t length = is_bare ? rest_.find_first_of(",} \t\r\n") : enclosed_length();
    if (length == std::string_view::npos) return {};
    const std::string_view value = rest_.substr(0, length);
    rest_.remove_prefix(length);
    return value;
  }

 private:
  [[nodiscard]] size_t enclosed_length() const {
    size_t depth = 0;
    bool in_string = false;
    for (size_t at = 0; at < rest_.size(); ++at) {
      const char byte = rest_[at];
      if (byte == '"') {
        in_string = !in_string;
      } else if (in_string) {
        if (byte == '\\') ++at;
      } else if (byte == '[' || byte == '{') {
        ++depth;
      } else if (byte == ']' || byte == '}') {
        --depth;
      }
      if (depth == 0 && !in_string) return at + 1;
    }
    return std::string_view::npos;
  }

  std::string_view rest_;
};

// In a pointer, ~0 stands for ~ and ~1 for /.
bool is_member_named(std::string_view spelled, std::string_view step) {
  std::array<char, 2048> buffer;
  if (spelled.size() > buffer.size()) return false;
  const std::optional<size_t> length = decode_json_scalar(buffer.data(), spelled);
  if (!length) return false;
  for (const char byte : std::string_view(buffer.data(), *length)) {
    std::string_view wanted(&byte, 1);
    if (byte == '~' || byte == '/') wanted = byte == '~' ? "~0" : "~1";
    if (!step.starts_with(wanted)) return false;
    step.remove_prefix(wanted.size());
  }
  return step.empty();
}

// Of two with one name the last counts, as in jsonb.
std::string_view member_of_object(std::string_view object, std::string_view step) {
  JsonCursor cursor(object);
  std::string_view found;
  if (!cursor.take('{')) return {};
  do {
    const std::string_view name = cursor.take_value();
    if (!name.starts_with('"') || !cursor.take(':')) return {};
    const std::string_view value = cursor.take_value();
    if (value.empty()) return {};
    if (is_member_named(name, step)) found = value;
  } while (cursor.take(','));
  return cursor.take('}') && cursor.is_at_end() ? found : std::string_view();
}

}  // namespace

std::string_view json_member(std::string_view json, std::string_view pointer) {
  while (!pointer.empty()) {
    const size_t end = std::min(pointer.find('/', 1), pointer.size());
    json = member_of_object(json, pointer.substr(1, end - 1));
    pointer.remove_prefix(end);
  }
  return json;
}

std::optional<size_t> decode_json_scalar(char* out, std::string_view spelled) {
  if (spelled.size() < 2 || spelled.front() != '"') {
    const bool is_number = spelled.find_first_not_of("0123456789+-.eE") == std::string_view::npos &&
                           !spelled.empty() && spelled.back() >= '0' && spelled.back() <= '9';
    return is_number ? std::optional(spelled.copy(out, spelled.size())) : std::nullopt;
  }
  char* end = out;
  for (std::string_view rest = spelled.substr(1, spelled.size() - 2); !rest.empty();) {
    if (rest.front() != '\\') {
      *end++ = rest.front();
      rest.remove_prefix(1);
    } else if (const std::optional<uint32_t> point = take_escape(rest)) {
      end = write_code_point(end, *point);
    } else {
      return std::nullopt;
    }
  }
  return end - out;
}

}  // namespace tupletrail::pure
