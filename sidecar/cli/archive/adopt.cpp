#include "base/exit.hpp"
#include "base/printable.hpp"
#include "base/terminal.hpp"
#include "cli/archive/commands.hpp"
#include "collect/archive/root.hpp"

namespace tupletrail::archive {

int run_adopt(const Config& config) {
  Archive archive(config.archive.value(), signals::stop_requested);
  postgres::Connection store = open_store(config, "tupletrail archive adopt");
  print(printable(adopt_root(store, archive)) + "\n");
  return kExitDone;
}

}  // namespace tupletrail::archive
