#include "serve/backend.hpp"

#include <fmt/format.h>

#include "source/outbox_trail.hpp"
#include "clients/http/refusal.hpp"
#include "store/reader.hpp"
#include "serve/auth/schema.hpp"
#include "clients/http/client.hpp"
#include "source/extension_version.hpp"
#include "base/log.hpp"
#include "collect/search/query.hpp"
#include "store/session.hpp"

namespace tupletrail::serve {
namespace {

// After the server's own timeout, only a broken network is left to wait for.
constexpr auto kNetworkGrace = std::chrono::seconds(3);

postgres::Connection connect(const Config& config, const std::string& conninfo,
                             const std::string& application_name, std::function<bool()> cancelled) {
  postgres::Connection connection({.conninfo = conninfo,
                                   .application_name = application_name,
                                   .cancelled = std::move(cancelled),
                                   .timeout = config.api.query_timeout + kNetworkGrace});
  connection.query(fmt::format(
      "SET search_path = pg_catalog, pg_temp; SET TimeZone = 'UTC'; SET DateStyle = 'ISO, YMD'; "
      "SET standard_conforming_strings = on; SET default_transaction_isolation = 'read committed'; "
      "SET default_transaction_read_only = off; SET jit = off; SET lock_timeout = 0; "
      "SET client_connection_check_interval = '1s'; SET statement_timeout = {}",
      config.api.query_timeout.count()));
  return connection;
}

void check_source(postgres::Connection& connection) {
  postgres::require_fitting_extension(connection);
  const postgres::Result source = connection.query(
      "SELECT has_table_privilege(c.oid, 'SELECT') AND has_function_privilege(p.oid, 'EXECUTE'), "
      "quote_literal(quote_ident(current_user)) FROM pg_namespace AS n "
      "JOIN pg_class AS c ON c.relnamespace = n.oid AND c.relname = 'schema_log' "
      "JOIN pg_proc AS p ON p.pronamespace = n.oid AND p.proname = 'history' "
      "WHERE n.nspname = 'audit_internal'");
  if (source.rows() == 0) {
    throw postgres::Error("the source has no audit trail; run CREATE EXTENSION tupletrail there");
  }
  if (!source.boolean(0, 0)) {
    throw postgres::Error(fmt::format(
        "this role may not read events; have a superuser run: SELECT audit.allow({}, 'read')",
        source.text(0, 1)));
  }
}

// Only the database's owner sets an empty store up, lest the collector's role be locked out of it.
void set_up_store(postgres::Connection& connection, const std::string& conninfo) {
  const postgres::Result owner = connection.query(
      "SELECT FROM pg_database WHERE datname = current_database() "
      "AND pg_get_userbyid(datdba) = current_user");
  if (owner.rows() == 0) {
    throw postgres::Error("the store is not set up yet; start tupletrail collect");
  }
  store::open_session(conninfo, "tupletrail serve");
}

void check_store(postgres::Connection& connection, const std::string& conninfo) {
  const postgres::Result store = connection.query(
      "SELECT has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'), "
      "quote_ident(current_user) FROM pg_namespace AS n "
      "JOIN pg_class AS c ON c.relnamespace = n.oid AND c.relname = 'events' "
      "WHERE n.nspname = 'trail'");
  if (store.rows() == 0) {
    set_up_store(connection, conninfo);
  } else if (!store.boolean(0, 0)) {
    throw postgres::Error(
        fmt::format("this role may not read the store; have its owner run: GRANT USAGE ON SCHEMA "
                    "trail TO {0}; GRANT SELECT ON ALL TABLES IN SCHEMA trail TO {0}",
                    store.text(0, 1)));
  }
}

search::Query index_query(const api::Filter& filter, const api::Paging& paging) {
  search::Query query{.words = fmt::format("{}", fmt::join(filter.words, " ")),
                      .source = filter.source.value_or(""),
                      .ops = filter.ops,
                      .actor = filter.actor.value_or(""),
                      .login = filter.login.value_or(""),
                      .txid = filter.txid,
                      .from = filter.from,
                      .to = filter.to,
                      .newest_first = paging.order == api::Order::kNewest,
                      .limit = static_cast<int>(paging.limit)};
  // Grants come first, so that not even the time that a search takes depends on hidden tables.
  for (const api::TableName& name : filter.grants.value_or(filter.tables)) {
    query.tables.push_back({name.schema, name.table});
  }
  if (paging.after) {
    query.after = search::Hit{paging.after->at, paging.after->id};
  }
  return query;
}

std::vector<api::Position> find_words(const Config& config, search::Query query) try {
  query.timeout = config.api.query_timeout;
  std::vector<api::Position> positions;
  for (search::Hit& hit : search::find(*config.search, query)) {
    positions.push_back({hit.at, std::move(hit.id)});
  }
  return positions;
} catch (const http::Error& error) {
  log::warn("cannot search the index: {}", error.what());
  throw api::Refusal(api::Status::kUnavailable,
                     "the search index is not available; try again, or leave q out");
}

}  // namespace

std::unique_ptr<api::Trail> make_trail(const Config& config) {
  if (!config.api.reads_store) {
    return api::make_outbox_trail(config.source.name);
  }
  api::WordFinder finder;
  if (config.search) {
    finder = [&config](const api::Filter& filter, const api::Paging& paging) {
      return find_words(config, index_query(filter, paging));
    };
  }
  return api::make_store_trail(std::move(finder), config.api.query_timeout);
}

postgres::Connection open_database(const Config& config, const std::string& application_name,
                                   std::function<bool()> cancelled) {
  postgres::Connection connection =
      connect(config, config.api.reads_store ? config.store.postgres : config.source.postgres,
              application_name, std::move(cancelled));
  if (config.api.reads_store) {
    check_store(connection, config.store.postgres);
  } else {
    check_source(connection);
  }
  auth::ensure_schema(connection, config.api.reads_store ? "trail.events" : "audit.outbox");
  return connection;
}

postgres::Connection open_source(const Config& config, std::function<bool()> cancelled) {
  return connect(config, config.source.postgres, "tupletrail serve", std::move(cancelled));
}

}  // namespace tupletrail::serve
