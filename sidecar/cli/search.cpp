#include "cli/search.hpp"

#include "base/exit.hpp"
#include "base/terminal.hpp"
#include "collect/search/indexer.hpp"
#include "store/session.hpp"

namespace tupletrail {

int run_search_rebuild(const Config& config) {
  auto store = store::open_session(
      {.conninfo = config.store.postgres, .application_name = "tupletrail search rebuild"});
  store::require_existing(store);
  search::request_rebuild(store);
  print("the elected collector will fill a new index, and then replace the old one with it\n");
  return kExitDone;
}

}  // namespace tupletrail
