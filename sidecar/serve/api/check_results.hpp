// Checks, their runs and their violations, as the JSON of config/openapi.yaml. A caller sees a
// check only if it may read every table that the check does.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/json.hpp"
#include "query/table_name.hpp"

namespace tupletrail::api {

struct Run {
  bool has_ended = false;
  std::string json;
};

struct ViolationQuery {
  std::optional<std::string> check;
  std::optional<std::int64_t> run;
  std::optional<std::int64_t> before;
  std::size_t limit = 0;
};

// Those that name a check or a run throw a Refusal if the caller cannot see it.
class CheckResults {
 public:
  CheckResults(postgres::Connection& store, const query::Grants& grants)
      : store_(store), grants_(grants) {}

  std::string checks();
  Run run(std::int64_t id);
  Run request_run(const std::string& check, const std::string& requested_by);
  // Has the members "violations" and "next".
  json::Object violations(const ViolationQuery& query);

 private:
  std::string visible_checks(postgres::Sql& sql) const;
  void require_visible(const std::string& check);

  postgres::Connection& store_;
  const query::Grants& grants_;
};

}  // namespace tupletrail::api
