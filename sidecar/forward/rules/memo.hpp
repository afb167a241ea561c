#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>

namespace tupletrail::rules {

// Remembers what was worked out for each text, and forgets it all when `max_bytes` are used.
template <typename Result>
class Memo {
 public:
  explicit Memo(std::size_t max_bytes = std::size_t{1} << 20) : max_bytes_(max_bytes) {}
  Memo(const Memo&) = delete;
  Memo& operator=(const Memo&) = delete;
  ~Memo() = default;

  // The result lasts until the next call.
  template <typename Compute>
  const Result& get(std::string_view text, const Compute& compute) {
    if (last_ == nullptr || last_->first != text) {
      const auto known = results_.find(text);
      last_ = known != results_.end() ? &*known : &add(text, compute());
    }
    return last_->second;
  }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
  };
  using Results = std::unordered_map<std::string, Result, Hash, std::equal_to<>>;
  using Entry = typename Results::value_type;

  const Entry& add(std::string_view text, Result result) {
    if (bytes_ > max_bytes_) {
      last_ = nullptr;
      results_.clear();
      bytes_ = 0;
    }
    bytes_ += text.size() + sizeof(Entry);
    return *results_.emplace(text, std::move(result)).first;
  }

  std::size_t max_bytes_;
  std::size_t bytes_ = 0;
  Results results_;
  const Entry* last_ = nullptr;
};

}  // namespace tupletrail::rules
