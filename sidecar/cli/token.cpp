#include "cli/token.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/exit.hpp"
#include "base/log.hpp"
#include "base/printable.hpp"
#include "base/terminal.hpp"
#include "clients/http/refusal.hpp"
#include "serve/api/databases.hpp"
#include "serve/api/trails.hpp"
#include "serve/auth/tokens.hpp"

namespace tupletrail {
namespace {

std::string state_of(const auth::Token& token) {
  const auto day = [](const std::string& time) { return time.substr(0, time.find('T')); };
  if (!token.revoked_at.empty()) {
    return "revoked " + day(token.revoked_at);
  }
  if (token.expires_at.empty()) {
    return "valid";
  }
  return (token.is_valid ? "expires " : "expired ") + day(token.expires_at);
}

std::string tables_of(const auth::Token& token) {
  const query::Grants& grants = token.caller.grants;
  std::string text = grants ? fmt::format("{}", fmt::join(query::to_texts(*grants), ", ")) : "all";
  if (!token.caller.tags.empty()) {
    text += fmt::format(", where {}", fmt::join(event::tag_pairs(token.caller.tags), " and "));
  }
  return printable(text);
}

void issue(postgres::Connection& connection, const Config& config,
           const TokenOptions& options) try {
  const serve::Config server = config.for_server();
  const auth::Token token =
      auth::issue_token(connection, *api::make_trail(server),
                        {options.name, options.role,
                         options.tables.empty() ? std::nullopt : std::optional(options.tables),
                         options.expires_in, options.tags});
  print((options.json ? auth::to_json(token, true).text() : token.secret) + "\n");
  log::info("issued the {} token {} (tables: {}); its secret is not shown again",
            auth::to_text(token.caller.role), token.caller.name, tables_of(token));
} catch (const http::Refusal& refusal) {
  if (refusal.status() == http::Status::kBadRequest) {
    throw UsageError(refusal.what());
  }
  throw;
}

void print_table(const std::vector<auth::Token>& tokens) {
  std::size_t width = 4;
  for (const auth::Token& token : tokens) {
    width = std::max(width, token.caller.name.size());
  }
  const auto line = [&](std::string_view name, std::string_view role, std::string_view state,
                        std::string_view tables) {
    print(fmt::format("{:{}}  {:6}  {:18}  {}\n", name, width, role, state, tables));
  };
  line("NAME", "ROLE", "STATE", "TABLES");
  for (const auth::Token& token : tokens) {
    line(token.caller.name, auth::to_text(token.caller.role), state_of(token), tables_of(token));
  }
}

}  // namespace

int run_token(const Config& config, const TokenOptions& options) {
  postgres::Connection connection =
      api::open_database(config.for_server(), "tupletrail token", signals::stop_requested);
  if (options.action == TokenAction::kIssue) {
    issue(connection, config, options);
  } else if (options.action == TokenAction::kRevoke) {
    auth::revoke_token(connection, options.name);
    log::info("revoked the token {}", options.name);
  } else if (options.json) {
    print(auth::to_json(auth::list_tokens(connection)).text() + "\n");
  } else {
    print_table(auth::list_tokens(connection));
  }
  return kExitDone;
}

}  // namespace tupletrail
