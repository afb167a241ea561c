#include "text/jsonb_size.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <utility>

#include "text/pure.hpp"

namespace tupletrail::pure {
namespace {

constexpr size_t kWordBytes = 4;  // of a container's header, and of its entry for each item
constexpr size_t kMostPadding = kWordBytes - 1;

// A numeric holds groups of four digits, counted from the decimal point, less zeros at both ends.
size_t numeric_bytes(std::string_view number) {
  int64_t exponent = 0;
  if (const size_t at = number.find_first_of("eE"); at != std::string_view::npos) {
    const char* const start = number.data() + at + (number[at + 1] == '+' ? 2 : 1);
    std::from_chars(start, number.data() + number.size(), exponent);
    number = number.substr(0, at);
  }
  const auto length = static_cast<int64_t>(number.size());
  const auto point = static_cast<int64_t>(std::min(number.find('.'), number.size()));
  const auto group_of = [&](size_t at) {
    const int64_t distance = point - static_cast<int64_t>(at);
    return (exponent + (distance > 0 ? distance - 1 : distance)) >> 2;
  };
  constexpr std::string_view kNoValue = "-.0";
  const size_t first = number.find_first_not_of(kNoValue);
  const bool is_zero = first == std::string_view::npos;
  const int64_t weight = is_zero ? 0 : group_of(first);
  const int64_t groups = is_zero ? 0 : weight - group_of(number.find_last_not_of(kNoValue)) + 1;
  const int64_t scale = std::max<int64_t>(length - point - 1, 0) - exponent;
  const bool has_short_header = scale < 64 && weight >= -64 && weight < 64;
  return kWordBytes + (has_short_header ? 2 : 4) + 2 * groups;
}

constexpr size_t padded(size_t bytes) {
  return (bytes + kMostPadding) / kWordBytes * kWordBytes;
}

// The data of an array or object: all names, then all values. Numbers and containers start at a
// word, so the names' length decides the padding of the first of them.
class Contents {
 public:
  void add_name(std::string_view spelled, size_t bytes) {
    is_in_order_ &= bytes == spelled.size() &&
                    std::pair(last_name_.size(), last_name_) <= std::pair(spelled.size(), spelled);
    last_name_ = spelled;
    leading_ += bytes;
    unpadded_ += bytes;
  }

  void add_string(size_t bytes) {
    (aligned_items_ == 0 ? leading_ : following_) += bytes;
    unpadded_ += bytes;
  }

  void add_aligned(size_t bytes) {
    ++aligned_items_;
    following_ = padded(following_) + bytes;
    unpadded_ += bytes;
  }

  [[nodiscard]] size_t bytes() const {
    if (!is_in_order_ || aligned_items_ == 0) return unpadded_ + aligned_items_ * kMostPadding;
    return padded(leading_) + following_;
  }

 private:
  std::string_view last_name_;
  bool is_in_order_ = true;  // that of jsonb: by length, then by bytes
  size_t leading_ = 0;
  size_t following_ = 0;
  size_t unpadded_ = 0;
  size_t aligned_items_ = 0;
};

class Measurer {
 public:
  explicit Measurer(std::string_view json) : rest_(json) {}

  JsonbSize measure() {
    size_.bytes = take_container();
    return size_;
  }

 private:
  char take_byte() {
    const char byte = rest_.front();
    rest_.remove_prefix(1);
    return byte;
  }

  size_t take_container() {
    const bool is_object = take_byte() == '{';
    Contents contents;
    size_t items = 0;
    for (; rest_.front() != ']' && rest_.front() != '}'; ++items) {
      if (items > 0) take_byte();
      if (is_object) {
        const auto [spelled, bytes] = take_string();
        contents.add_name(spelled, bytes);
        take_byte();
      }
      take_value(contents);
    }
    take_byte();
    size_t& most = is_object ? size_.most_members : size_.most_elements;
    most = std::max(most, items);
    return kWordBytes * (1 + (is_object ? 2 * items : items)) + contents.bytes();
  }

  void take_value(Contents& contents) {
    if (rest_.front() == '"') {
      contents.add_string(take_string().second);
    } else if (rest_.front() == '[' || rest_.front() == '{') {
      contents.add_aligned(take_container());
    } else {
      const std::string_view value = rest_.substr(0, rest_.find_first_of(",]}"));
      rest_.remove_prefix(value.size());
      if (value != "null" && value != "true" && value != "false") {
        contents.add_aligned(numeric_bytes(value));
      }
    }
  }

  // The string as it is spelled, and its length without escapes.
  std::pair<std::string_view, size_t> take_string() {
    size_t end = 1;
    size_t bytes = 0;
    for (; rest_[end] != '"'; ++end, ++bytes) {
      if (rest_[end] == '\\' && rest_[++end] == 'u') end += 4;
    }
    const std::string_view spelled = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return {spelled, bytes};
  }

  std::string_view rest_;
  JsonbSize size_{};
};

}  // namespace

JsonbSize jsonb_size(std::string_view json) {
  return Measurer(json).measure();
}

bool fits_in_jsonb(std::string_view json) {
  constexpr size_t kMostBytes = 0x0FFFFFFF;
  // The parser doubles its list of a container's items, and cannot allocate a gigabyte.
  constexpr size_t kMostElements = size_t{1} << 24;
  constexpr size_t kMostMembers = size_t{1} << 23;
  const JsonbSize size = jsonb_size(json);
  return size.bytes <= kMostBytes && size.most_elements <= kMostElements &&
         size.most_members <= kMostMembers;
}

}  // namespace tupletrail::pure
