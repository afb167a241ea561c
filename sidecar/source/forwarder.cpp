#include "source/forwarder.hpp"

#include <fmt/core.h>

#include "clients/postgres/session.hpp"
#include "source/preflight.hpp"

namespace tupletrail::source {

// All that a forwarder writes is safe to lose in a crash, so it waits for no disk or standby. The
// limit frees a snapshot that a frozen instance holds, if no other comes to do it.
postgres::Connection open_forwarder_session(postgres::Options options) {
  options.settings = {{"synchronous_commit", "off"},
                      {"idle_in_transaction_session_timeout", "2min"}};
  return postgres::open_session(options);
}

void register_forwarder(postgres::Connection& connection, const std::string& forwarder) {
  connection.query(fmt::format(
      "SET LOCAL synchronous_commit = local; SELECT audit_internal.register_forwarder({})",
      connection.literal(forwarder)));
}

postgres::Election forwarder_election(const postgres::Connection& connection,
                                      const std::string& forwarder) {
  return {.try_lock =
              fmt::format("SELECT audit_internal.try_to_lead({})", connection.literal(forwarder)),
          .silence_limit = kSilenceLimit,
          // The setting can change at any reload, so it is as good a question as any.
          .ask = [](postgres::Connection& leader) {
            if (const auto finding = check_standby_names(leader)) {
              throw std::runtime_error(finding->detail);
            }
          }};
}

std::vector<std::string> maintain(postgres::Connection& connection) {
  const postgres::Result done = connection.query(
      "SELECT concat(action, ' segment ' || segment, ': ' || detail) FROM audit.maintain()");
  std::vector<std::string> lines;
  lines.reserve(done.rows());
  for (int row = 0; row < done.rows(); ++row) {
    lines.push_back(done.text(row, 0));
  }
  return lines;
}

}  // namespace tupletrail::source
