#include "serve/auth/tokens.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/digest.hpp"
#include "base/json_object.hpp"
#include "base/quantity.hpp"
#include "base/secret.hpp"
#include "base/text.hpp"
#include "clients/http/parameters.hpp"
#include "clients/http/refusal.hpp"

namespace tupletrail::auth {
namespace {

constexpr auto kRoles = std::to_array<std::string_view>({"reader", "admin", "app"});
// Lets a scanner recognise a leaked secret.
constexpr std::string_view kSecretPrefix = "tt_";
constexpr std::size_t kSecretDigits = 64;
constexpr std::size_t kLongestName = 64;
constexpr std::size_t kMostTables = 1000;
constexpr auto kLongestLife = std::chrono::years(100);
constexpr std::string_view kIsValid =
    "(t.revoked_at IS NULL AND coalesce(t.expires_at > now(), true))";

std::string columns() {
  return fmt::format("name, role, json_build_object('', tables), {}, {}, {}, signing_key, {}",
                     postgres::time_as_text("created_at"), postgres::time_as_text("expires_at"),
                     postgres::time_as_text("revoked_at"), kIsValid);
}

Role parse_role(std::string_view text) {
  const std::string word = http::read_choice("role", text, {kRoles[0], kRoles[1], kRoles[2]});
  return static_cast<Role>(std::ranges::find(kRoles, word) - kRoles.begin());
}

query::Grants parse_stored_grants(const std::string& json) {
  const json::ParsedObject object = json::ParsedObject::parse(json).value();
  if (object.json("") == "null") {
    return std::nullopt;
  }
  std::vector<query::TableName> names;
  for (const std::string& text : object.texts("")) {
    names.push_back(query::parse_table_name(text));
  }
  return names;
}

Token read_token(const postgres::Result& rows, int row) {
  return {
      {rows.text(row, 0), parse_role(rows.text(row, 1)), parse_stored_grants(rows.text(row, 2))},
      rows.text(row, 3),
      rows.nullable_text(row, 4).value_or(""),
      rows.nullable_text(row, 5).value_or(""),
      rows.nullable_text(row, 6).value_or(""),
      rows.boolean(row, 7)};
}

std::optional<Token> find_valid(postgres::Connection& connection, std::string_view condition,
                                const std::string& value) {
  const postgres::Result rows =
      connection.query(fmt::format("SELECT {} FROM trail_api.tokens AS t WHERE {} AND {}",
                                   columns(), condition, kIsValid),
                       {value});
  return rows.rows() > 0 ? std::optional(read_token(rows, 0)) : std::nullopt;
}

// A bare name means one table, not any that may come to have the name in another schema.
std::string grants_value(postgres::Connection& connection, const query::Trail& trail,
                         const TokenRequest& request, postgres::Sql& sql) {
  if (!request.tables) {
    return "NULL";
  }
  if (parse_role(request.role) == Role::kAdmin) {
    throw http::bad_request("an admin cannot be limited to tables, since it can issue tokens");
  }
  if (request.tables->empty() || request.tables->size() > kMostTables) {
    throw http::bad_request(
        fmt::format("tables: expected 1 to {}; leave it out for all", kMostTables));
  }
  std::vector<query::TableName> names;
  for (const std::string& text : *request.tables) {
    query::TableName name = query::parse_table_name(text);
    name.schema = name.schema.empty() ? "public" : name.schema;
    names.push_back(trail.spell_table(connection, name, std::nullopt));
  }
  return sql.array(query::to_texts(names));
}

std::string expiry_value(const std::optional<std::string>& expires_in) {
  if (!expires_in) {
    return "NULL";
  }
  const auto life = parse_duration(*expires_in);
  if (!life || life->count() <= 0 || *life > kLongestLife) {
    throw http::bad_request(fmt::format(
        R"(expected a lifetime such as 90d, of at most 100 years, found "{}")", *expires_in));
  }
  return fmt::format("now() + {} * interval '1 ms'", life->count());
}

}  // namespace

std::string_view to_text(Role role) {
  return kRoles.at(static_cast<std::size_t>(role));
}

json::Object to_json(const Token& token, bool with_secret) {
  json::Object object{{"name", token.caller.name},
                      {"role", to_text(token.caller.role)},
                      {"tables", to_json(token.caller.grants)},
                      {"created_at", token.created_at},
                      {"expires_at", json::null_if_empty(token.expires_at)},
                      {"revoked_at", json::null_if_empty(token.revoked_at)}};
  return with_secret ? object.add("secret", token.secret) : object;
}

json::Object to_json(const std::vector<Token>& tokens) {
  json::Array items;
  for (const Token& token : tokens) {
    items.emplace_back(to_json(token));
  }
  return {{"tokens", items}};
}

json::Value to_json(const query::Grants& grants) {
  return grants ? json::Value(query::to_texts(*grants)) : json::Value(nullptr);
}

bool is_token_name(std::string_view name) {
  const std::string lower = lower_case(name);
  return name.size() <= kLongestName && lower.find_first_not_of("._-@") == 0 &&
         lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-@") == std::string::npos;
}

bool has_form_of_secret(std::string_view text) {
  return text.starts_with(kSecretPrefix) && text.size() == kSecretPrefix.size() + kSecretDigits;
}

Token issue_token(postgres::Connection& connection, const query::Trail& trail,
                  const TokenRequest& request) {
  if (!is_token_name(request.name)) {
    throw http::bad_request(fmt::format(
        "name: expected up to {} ASCII letters and digits, with . _ - or @ after the first",
        kLongestName));
  }
  const Role role = parse_role(request.role);
  const std::string secret = std::string(kSecretPrefix) + crypto::random_secret();
  postgres::Sql sql;
  const std::string query = fmt::format(
      "INSERT INTO trail_api.tokens AS t VALUES ({}, {}, {}, {}, {}, now(), {}) "
      "ON CONFLICT (name) DO UPDATE SET (role, tables, secret_hash, signing_key, created_at, "
      "expires_at, revoked_at) = (excluded.role, excluded.tables, excluded.secret_hash, "
      "excluded.signing_key, now(), excluded.expires_at, NULL) WHERE NOT {} RETURNING {}",
      sql.value(request.name), sql.value(to_text(role)),
      grants_value(connection, trail, request, sql),
      role == Role::kApp ? "NULL" : sql.value(crypto::sha256_hex(secret)),
      role == Role::kApp ? sql.value(secret) : "NULL", expiry_value(request.expires_in), kIsValid,
      columns());
  const postgres::Result rows = sql.run(connection, query);
  if (rows.rows() == 0) {
    throw http::Refusal(
        http::Status::kConflict,
        fmt::format(R"(token "{}" exists; revoke it first, or take another name)", request.name));
  }
  Token token = read_token(rows, 0);
  token.secret = secret;
  return token;
}

void revoke_token(postgres::Connection& connection, const std::string& name) {
  const postgres::Result revoked = connection.query(
      "UPDATE trail_api.tokens SET revoked_at = coalesce(revoked_at, now()), secret_hash = NULL, "
      "signing_key = NULL WHERE name = $1 RETURNING name",
      {name});
  if (revoked.rows() == 0) {
    throw http::Refusal(http::Status::kNotFound,
                        has_form_of_secret(name) ? "give the token's name, not its secret"
                                                 : fmt::format(R"(there is no token "{}")", name));
  }
}

std::vector<Token> list_tokens(postgres::Connection& connection) {
  const postgres::Result rows = connection.query(
      fmt::format(R"(SELECT {} FROM trail_api.tokens AS t ORDER BY name COLLATE "C")", columns()));
  std::vector<Token> tokens;
  tokens.reserve(rows.rows());
  for (int row = 0; row < rows.rows(); ++row) {
    tokens.push_back(read_token(rows, row));
  }
  return tokens;
}

std::optional<Token> find_bearer(postgres::Connection& connection, std::string_view secret) {
  return find_valid(connection, "role <> 'app' AND secret_hash = $1", crypto::sha256_hex(secret));
}

std::optional<Token> find_app(postgres::Connection& connection, const std::string& name) {
  return find_valid(connection, "role = 'app' AND signing_key IS NOT NULL AND name = $1", name);
}

}  // namespace tupletrail::auth
