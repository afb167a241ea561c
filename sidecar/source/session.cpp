#include "source/session.hpp"

#include <utility>

namespace tupletrail::forward {

postgres::Options session_options(const Config& config, Cancelled cancelled) {
  return {.conninfo = config.source.postgres, .cancelled = std::move(cancelled)};
}

postgres::Connection open_session(const postgres::Options& options) {
  postgres::Connection connection(options);
  // All that a forwarder writes is safe to lose in a crash, so it waits for no disk or standby. The
  // two-minute limits free a snapshot that a frozen instance holds, if no other comes to do it.
  connection.query(R"(
      SELECT pg_catalog.set_config(name, wanted, false)
      FROM pg_catalog.pg_settings JOIN (VALUES
          ('search_path', 'pg_catalog'),
          ('synchronous_commit', 'off'),
          ('default_transaction_isolation', 'read committed'),
          ('default_transaction_read_only', 'off'),
          ('statement_timeout', '0'),
          ('transaction_timeout', '0'),
          ('lock_timeout', '0'),
          ('idle_session_timeout', '0'),
          ('idle_in_transaction_session_timeout', '2min'),
          ('tcp_user_timeout', '2min')) AS own (name, wanted) USING (name))");
  return connection;
}

}  // namespace tupletrail::forward
