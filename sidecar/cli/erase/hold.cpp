#include <fmt/core.h>

#include "base/exit.hpp"
#include "base/printable.hpp"
#include "base/terminal.hpp"
#include "cli/erase/sessions.hpp"
#include "source/erasures.hpp"
#include "store/erasure/requests.hpp"

namespace tupletrail::erase {
namespace {

std::string holds_text(const postgres::Result& holds) {
  std::string text = holds.rows() == 0 ? "No hold is in force.\n" : "";
  for (int row = 0; row < holds.rows(); ++row) {
    text += printable(fmt::format("{}, since {}: {}", holds.text(row, 0), holds.text(row, 1),
                                  holds.nullable_text(row, 2).value_or(""))) +
            "\n";
  }
  return text;
}

}  // namespace

int run_hold(const Config& config, const HoldOptions& options) {
  if (options.list != options.name.empty()) {
    throw UsageError("give either a hold's name or --list");
  }
  const ScopeOptions& scope = options.scope;
  postgres::Connection session = scope.source.empty() ? open_source(config) : open_store(config);
  std::optional<store::Requests> store;
  if (!scope.source.empty()) {
    store.emplace(session, config.store.partition_by, scope.source);
  }
  if (options.list) {
    print(holds_text(store ? store->read_holds() : source::read_holds(session)));
  } else if (options.release) {
    store ? store->release(options.name, scope.reason)
          : source::release(session, options.name, scope.reason);
    print("Released. The erasures that it kept back will now be completed.\n");
  } else {
    const query::ErasureRequest request = read_request(session, scope);
    store ? store->hold(options.name, request) : source::hold(session, options.name, request);
    print("The hold is placed.\n");
  }
  return kExitDone;
}

}  // namespace tupletrail::erase
