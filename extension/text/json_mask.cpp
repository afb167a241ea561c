#include "text/json_mask.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdint>

#include "text/json_escape.hpp"
#include "text/json_string.hpp"
#include "text/pure.hpp"

namespace tupletrail::pure {
namespace {

using PointerSet = uint64_t;

// `escaped` is the inside of a JSON string.
bool spells(std::string_view escaped, std::string_view name, bool is_utf8) {
  std::array<char, 4> room{};
  while (!escaped.empty()) {
    std::string_view bytes = escaped.substr(0, 1);
    if (bytes != "\\") {
      escaped.remove_prefix(1);
    } else if (const std::optional<uint32_t> point = take_escape(escaped)) {
      bytes = {room.data(), write_code_point(room.data(), *point)};
      if (bytes.size() > 1 && !is_utf8) return !is_ascii(name);
    } else {
      return false;
    }
    if (!name.starts_with(bytes)) return false;
    name.remove_prefix(bytes.size());
  }
  return name.empty();
}

class Masker {
 public:
  Masker(char* out, std::string_view json, const JsonMask& mask)
      : out_(out), json_(json), mask_(mask) {}

  size_t run() {
    const size_t count = mask_.pointers.size();
    visit(count >= kMaxMaskPointers ? ~PointerSet{0} : (PointerSet{1} << count) - 1, 0);
    emit(json_.substr(copied_));
    return length_;
  }

 private:
  // The next byte that is no white space, or zero at the end.
  char peek() {
    at_ = std::min(json_.find_first_not_of(" \t\r\n", at_), json_.size());
    return at_ < json_.size() ? json_[at_] : '\0';
  }

  bool take(char byte) {
    if (peek() != byte) return false;
    ++at_;
    return true;
  }

  std::string_view take_string() {
    const size_t start = ++at_;
    while (at_ < json_.size() && json_[at_] != '"') at_ += json_[at_] == '\\' ? 2 : 1;
    const std::string_view inside = json_.substr(start, at_ - start);
    at_ = std::min(at_ + 1, json_.size());
    return inside;
  }

  void skip_value() {
    size_t depth = 0;
    do {
      const char byte = peek();
      if (byte == '\0') return;
      if (byte == '"') {
        take_string();
      } else if (byte == '{' || byte == '[') {
        ++depth;
        ++at_;
      } else if (depth == 0) {
        at_ = std::min(json_.find_first_of(",]} \t\r\n", at_), json_.size());
      } else {
        if (byte == '}' || byte == ']') --depth;
        ++at_;
      }
    } while (depth > 0);
  }

  void emit(std::string_view bytes) {
    if (out_ != nullptr) bytes.copy(out_ + length_, bytes.size());
    length_ += bytes.size();
  }

  template <typename Predicate>
  [[nodiscard]] PointerSet among(PointerSet set, Predicate belongs) const {
    PointerSet found = 0;
    for (; set != 0; set &= set - 1) {
      const int index = std::countr_zero(set);
      if (belongs(mask_.pointers[index])) found |= PointerSet{1} << index;
    }
    return found;
  }

  void visit_child(PointerSet alive, size_t depth, std::string_view name) {
    const auto leads_here = [&](JsonPointer steps) {
      return steps[depth] == "*" || spells(name, steps[depth], mask_.is_utf8);
    };
    visit(among(alive, leads_here), depth + 1);
  }

  // `alive` is the pointers whose first `depth` steps lead to this value.
  void visit(PointerSet alive, size_t depth) {
    const char first = peek();
    if (among(alive, [&](JsonPointer steps) { return steps.size() == depth; }) != 0) {
      emit(json_.substr(copied_, at_ - copied_));
      emit(R"("***")");
      skip_value();
      copied_ = at_;
    } else if (alive != 0 && first == '{') {
      visit_members(alive, depth);
    } else if (alive != 0 && first == '[') {
      visit_elements(alive, depth);
    } else {
      skip_value();
    }
  }

  void visit_members(PointerSet alive, size_t depth) {
    take('{');
    while (peek() == '"') {
      const std::string_view name = take_string();
      take(':');
      visit_child(alive, depth, name);
      take(',');
    }
    take('}');
  }

  void visit_elements(PointerSet alive, size_t depth) {
    take('[');
    if (take(']')) return;
    std::array<char, 20> digits{};
    size_t index = 0;
    do {
      const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), index++).ptr;
      visit_child(alive, depth, {digits.data(), end});
    } while (take(','));
    take(']');
  }

  char* out_;
  std::string_view json_;
  const JsonMask& mask_;
  size_t at_ = 0;
  size_t copied_ = 0;
  size_t length_ = 0;
};

}  // namespace

size_t write_masked_json(char* out, std::string_view json, const JsonMask& mask) {
  return Masker(out, json, mask).run();
}

}  // namespace tupletrail::pure
