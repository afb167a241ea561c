#include "clients/postgres/session.hpp"

#include <fmt/format.h>

namespace tupletrail::postgres {

Connection open_session(const Options& options) {
  Settings settings = options.settings;
  settings.insert({{"search_path", "pg_catalog, pg_temp"},
                   {"TimeZone", "UTC"},
                   {"DateStyle", "ISO, YMD"},
                   {"standard_conforming_strings", "on"},
                   {"default_transaction_isolation", "read committed"},
                   {"default_transaction_read_only", "off"},
                   {"statement_timeout", "0"},
                   {"transaction_timeout", "0"},
                   {"lock_timeout", "0"},
                   {"idle_session_timeout", "0"},
                   {"jit", "off"},
                   {"tcp_user_timeout", "2min"}});
  Connection connection(options);
  std::vector<std::string> rows;
  for (const auto& [name, value] : settings) {
    if (value) {
      rows.push_back(fmt::format("('{}', {})", name, connection.literal(*value)));
    }
  }
  // Not every version of PostgreSQL has every setting.
  connection.query(fmt::format(
      "SELECT pg_catalog.set_config(name, wanted, false) FROM (VALUES {}) AS own (name, wanted) "
      "WHERE pg_catalog.current_setting(name, true) IS NOT NULL OR pg_catalog.strpos(name, '.') > "
      "0",
      fmt::join(rows, ", ")));
  return connection;
}

}  // namespace tupletrail::postgres
