// Builds a query whose values all travel as parameters.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "clients/postgres/connection.hpp"

namespace tupletrail::postgres {

class Sql {
 public:
  // These return what stands for the value in the query's text.
  std::string value(std::string_view text, std::string_view type = "text");
  std::string array(std::span<const std::string> items, std::string_view type = "text");

  Result run(Connection& connection, const std::string& text) const {
    return connection.query(text, values_);
  }

 private:
  std::vector<std::string> values_;
};

using Conditions = std::vector<std::string>;

std::string all_of(const Conditions& conditions);
std::string any_of(const Conditions& conditions);

// SQL for a time in the form that events have, and for its microseconds since 1970.
std::string time_as_text(std::string_view expression);
std::string time_as_number(std::string_view expression);

}  // namespace tupletrail::postgres
