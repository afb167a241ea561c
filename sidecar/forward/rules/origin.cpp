#include "forward/rules/origin.hpp"

#include "base/json_text.hpp"
#include "event/digest.hpp"

namespace tupletrail::rules {

const Origin& OriginReader::read(std::string_view json) {
  if (json == json_) {
    return origin_;
  }
  json_ = json;
  origin_ = {};
  for (json::Members members(json_); const auto member = members.next();) {
    if (member->name == R"("login")") {
      origin_.login = json::unquoted(member->value());
    } else if (member->name == R"("role")") {
      origin_.role = json::unquoted(member->value());
    } else if (member->name == R"("actor")") {
      origin_.actor = json::unquoted(member->value());
    } else if (member->name == R"("application")") {
      origin_.application = json::unquoted(member->value());
    } else if (member->name == R"("statement")") {
      read_statement(member->value());
    }
  }
  return origin_;
}

std::string_view OriginReader::with_fingerprint(std::string_view json) {
  if (json != json_ && json.find(R"(statement":)") == std::string_view::npos) {
    return json;
  }
  return read(json).fingerprint.empty() ? json : fingerprinted_;
}

void OriginReader::read_statement(std::string_view quoted) {
  const Statement& statement =
      statements_.get(quoted, [&] { return describe_statement(json::unquoted(quoted)); });
  origin_.statement = quoted;
  origin_.statement_kind = statement.kind;
  origin_.fingerprint = statement.fingerprint;
  const std::size_t end =
      json_.size() - (json_.ends_with(event::kLateSaltEnding) ? event::kLateSaltEnding.size() : 1);
  fingerprinted_.assign(json_, 0, end);
  fingerprinted_.append(R"(,"fingerprint":")").append(statement.fingerprint).append("\"");
  fingerprinted_.append(json_, end);
}

}  // namespace tupletrail::rules
