// Chooses what to leave out of an event that is too big for its topic.
#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>

#include "event/row.hpp"

namespace tupletrail::event {

class Omission {
 public:
  // Leaves out the largest columns and fields of `row`, until `excess_bytes` are saved even with
  // their names listed, or until nothing is left that is worth it.
  Omission(const Row& row, std::size_t excess_bytes);
  Omission(const Omission&) = delete;
  Omission& operator=(const Omission&) = delete;
  ~Omission() = default;

  [[nodiscard]] const Row& remaining() const { return remaining_; }

  // With their quotes.
  [[nodiscard]] const std::set<std::string_view>& columns() const { return columns_; }

  // ,"omitted":[...] and ,"omitted_fields":[...], each if it names something.
  [[nodiscard]] std::string lists() const;

 private:
  std::set<std::string_view> columns_;
  std::set<std::string_view> fields_;
  std::string old_values_;
  std::string new_values_;
  std::string notes_;
  std::string origin_;
  Row remaining_;
};

}  // namespace tupletrail::event
