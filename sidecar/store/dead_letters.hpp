// Records that are not events, on their way to trail.dead_letters.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "clients/postgres/connection.hpp"
#include "store/record.hpp"

namespace tupletrail::store {

class DeadLetters {
 public:
  explicit DeadLetters(postgres::Connection& connection) : connection_(connection) {}

  void add(const Place& place, std::string_view reason, std::string_view key,
           std::string_view value);
  [[nodiscard]] bool full() const;
  // Returns how many of them were new.
  std::int64_t flush();

 private:
  postgres::Connection& connection_;
  std::string rows_;
};

}  // namespace tupletrail::store
