#include "serve/auth/schema.hpp"

#include <fmt/core.h>

namespace tupletrail::auth {
namespace {

constexpr std::int64_t kVersion = 1;
constexpr std::string_view kInsufficientPrivilege = "42501";

constexpr const char* kTables = R"(
CREATE TABLE trail_api.version (version integer PRIMARY KEY);
INSERT INTO trail_api.version VALUES (1);
CREATE TABLE trail_api.tokens (
    name        text PRIMARY KEY,
    role        text NOT NULL CHECK (role IN ('reader', 'admin', 'app')),
    tables      text[],
    secret_hash text UNIQUE,
    signing_key text,
    created_at  timestamptz NOT NULL DEFAULT now(),
    expires_at  timestamptz,
    revoked_at  timestamptz
);
CREATE TABLE trail_api.nonces (
    app       text,
    nonce     text,
    signed_at timestamptz NOT NULL,
    PRIMARY KEY (app, nonce)
);
CREATE INDEX ON trail_api.nonces (signed_at);
-- Undoes ALTER DEFAULT PRIVILEGES, which could let others read keys or add tokens.
DO $$
BEGIN
    EXECUTE 'REVOKE ALL ON ALL TABLES IN SCHEMA trail_api FROM ' || concat_ws(', ', 'PUBLIC', (
        SELECT string_agg(DISTINCT a.grantee::regrole::text, ', ')
        FROM pg_class AS c, aclexplode(c.relacl) AS a
        WHERE c.relnamespace = 'trail_api'::regnamespace AND a.grantee NOT IN (0, c.relowner)));
END
$$)";

bool has_tables(postgres::Connection& connection) {
  return connection
             .query(
                 "SELECT FROM pg_tables WHERE (schemaname, tablename) = ('trail_api', 'version')")
             .rows() > 0;
}

void create_schema(postgres::Connection& connection) {
  const std::string role = connection.query("SELECT quote_ident(current_user)").text(0, 0);
  try {
    connection.query("CREATE SCHEMA trail_api");
  } catch (const postgres::Error& error) {
    if (error.sqlstate() != kInsufficientPrivilege) {
      throw;
    }
    throw postgres::Error(fmt::format(
        "tokens need a schema; have a superuser run: CREATE SCHEMA trail_api AUTHORIZATION {}",
        role));
  }
}

void create_tables(postgres::Connection& connection) {
  connection.query("BEGIN; SELECT pg_advisory_xact_lock(hashtext('trail_api'), 0)");
  if (connection.query("SELECT FROM pg_namespace WHERE nspname = 'trail_api'").rows() == 0) {
    create_schema(connection);
  }
  if (!has_tables(connection)) {
    // A superuser may be the first to issue a token; the tables are still the server's.
    connection.query(
        "SELECT set_config('role', pg_get_userbyid(nspowner), true) FROM pg_namespace "
        "WHERE nspname = 'trail_api' AND pg_has_role(nspowner, 'MEMBER')");
    connection.query(kTables);
  }
  connection.query("COMMIT");
}

void check_owner(postgres::Connection& connection, const std::string& events) {
  const postgres::Result stranger = connection.query(
      "SELECT nspowner::regrole FROM pg_namespace "
      "WHERE nspname = 'trail_api' AND NOT has_table_privilege(nspowner, to_regclass($1), "
      "'SELECT')",
      {events});
  if (stranger.rows() > 0) {
    throw postgres::Error(fmt::format(
        "schema trail_api belongs to role {}, which may not read {} and so may not keep its tokens",
        stranger.text(0, 0), events));
  }
}

}  // namespace

void ensure_schema(postgres::Connection& connection, const std::string& events) {
  check_owner(connection, events);
  if (!has_tables(connection)) {
    create_tables(connection);
  }
  if (connection.query("SELECT max(version) FROM trail_api.version").integer(0, 0) != kVersion) {
    throw postgres::Error("schema trail_api is from a newer version; upgrade tupletrail");
  }
}

}  // namespace tupletrail::auth
