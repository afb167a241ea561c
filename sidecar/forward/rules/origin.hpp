// Who made a change, and with which statement.
#pragma once

#include <string>
#include <string_view>

#include "forward/rules/memo.hpp"
#include "forward/rules/statement.hpp"

namespace tupletrail::rules {

// Whatever the event lacks is empty.
struct Origin {
  std::string login;
  std::string role;
  std::string actor;
  std::string application;
  std::string_view statement;  // a JSON string, with its quotes
  std::string_view statement_kind;
  std::string_view fingerprint;
};

// Both methods take a row's `origin`, and what they return lasts until another one is given.
class OriginReader {
 public:
  const Origin& read(std::string_view json);

  // The same JSON, with "fingerprint" added if there is one.
  std::string_view with_fingerprint(std::string_view json);

 private:
  void read_statement(std::string_view quoted);

  std::string json_;
  std::string fingerprinted_;
  Origin origin_;
  Memo<Statement> statements_{std::size_t{4} << 20};
};

}  // namespace tupletrail::rules
