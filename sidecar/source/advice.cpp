#include "source/advice.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tupletrail::source {
namespace {

constexpr int kMostAdvised = 10;

constexpr const char* kMayAskAdvice = R"(
    SELECT has_function_privilege(p.oid, 'EXECUTE') FROM pg_catalog.pg_proc AS p
    WHERE p.pronamespace = 'audit'::regnamespace AND p.proname = 'advise')";

constexpr const char* kAdvice = R"(
    SELECT format('%s.%I: %s', relation, column_name, reason), advice FROM audit.advise() ORDER BY 1)";

}  // namespace

void check_advice(postgres::Connection& connection, Findings& findings) {
  using enum Finding::Level;
  const postgres::Result allowed = connection.query(kMayAskAdvice);
  if (allowed.rows() == 0) {
    return;
  }
  const std::string ask = "Run SELECT * FROM audit.advise();";
  if (!allowed.boolean(0, 0)) {
    findings.push_back({kUnchecked, "secrets",
                        "this role may not ask which columns look like secrets",
                        ask + " as a role that may read the audit trail."});
    return;
  }
  const postgres::Result advice = connection.query(kAdvice);
  if (advice.rows() == 0) {
    findings.push_back({kOk, "secrets", "no recorded column has a name that suggests a secret"});
  }
  for (int row = 0; row < std::min(advice.rows(), kMostAdvised); ++row) {
    findings.push_back({kWarning, "secrets", advice.text(row, 0), advice.text(row, 1)});
  }
  if (advice.rows() > kMostAdvised) {
    findings.push_back(
        {kWarning, "secrets", fmt::format("and {} more", advice.rows() - kMostAdvised), ask});
  }
}

}  // namespace tupletrail::source
