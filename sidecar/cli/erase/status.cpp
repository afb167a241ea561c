#include <fmt/core.h>

#include <algorithm>

#include "base/exit.hpp"
#include "base/log.hpp"
#include "base/printable.hpp"
#include "base/terminal.hpp"
#include "cli/erase/sessions.hpp"
#include "source/erasures.hpp"
#include "store/erasure/orders.hpp"

namespace tupletrail::erase {
namespace {

using query::ErasureStatus;
using Statuses = std::vector<ErasureStatus>;

// Of two states, the one that says less is done.
std::string less_done(const std::string& one, const std::string& other) {
  return one == "done" || (one == "held" && other != "done") ? other : one;
}

void add_outbox(Statuses& all, ErasureStatus outbox, bool has_store) {
  const auto same = std::ranges::find_if(all, [&](const ErasureStatus& status) {
    return status.id == outbox.id && status.source == outbox.source;
  });
  if (same != all.end()) {
    std::erase_if(same->copies, [](const auto& copy) { return copy.copy == "outbox"; });
    same->copies.insert(same->copies.begin(), outbox.copies.front());
    same->state = less_done(same->state, outbox.state);
    return;
  }
  outbox.copies.push_back(
      has_store ? query::CopyStatus{"store", "pending", "it has not arrived"}
                : query::CopyStatus{"store", "not checked", "the file has no store section"});
  outbox.state = has_store ? "pending" : outbox.state;
  all.push_back(std::move(outbox));
}

std::string status_text(const ErasureStatus& status) {
  std::string text = printable(fmt::format("{}  {}  {}", status.id, status.source, status.state));
  text += "\n  " + printable(fmt::format("at {} by {}: {}", status.at,
                                         status.actor.value_or(status.login.value_or("unknown")),
                                         status.reason.value_or("")));
  for (const query::CopyStatus& copy : status.copies) {
    std::string line = fmt::format("{:8} {}", copy.copy, copy.state);
    line += copy.events > 0 ? fmt::format(", {} events blanked", *copy.events) : "";
    line += copy.gone_at ? ", its retention removes the records by " + *copy.gone_at : "";
    text += "\n  " + printable(line + (copy.detail ? ": " + *copy.detail : ""));
  }
  return text + "\n";
}

}  // namespace

int run_status(const Config& config, bool json) {
  const bool has_store = !config.store.postgres.empty();
  Statuses all;
  if (has_store) {
    postgres::Connection store = open_store(config);
    all = store::erasure_status(store, {});
  }
  int exit_code = kExitDone;
  if (!config.source.name.empty()) {
    try {
      postgres::Connection source = open_source(config);
      for (ErasureStatus& outbox : source::erasure_status(source, config.source.name, {})) {
        add_outbox(all, std::move(outbox), has_store);
      }
    } catch (const postgres::Error& error) {
      log::error("the outbox is not checked: {}", error.what());
      exit_code = kExitFailed;
    }
  }
  std::ranges::stable_sort(all, {}, &ErasureStatus::at);
  json::Array items;
  std::string text = all.empty() && exit_code == kExitDone ? "There has been no erasure.\n" : "";
  for (const ErasureStatus& status : all) {
    items.emplace_back(status.as_json());
    text += status_text(status);
  }
  print(json ? printable(json::Object{{"erasures", items}}.text()) + "\n" : text);
  return exit_code;
}

}  // namespace tupletrail::erase
