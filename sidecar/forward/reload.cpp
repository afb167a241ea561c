#include "forward/reload.hpp"

#include "config/load.hpp"
#include "base/log.hpp"

namespace tupletrail::forward {

void reload_rules(const std::string& file, ForwarderState& state) {
  try {
    const Config config = load_config(file, {.source = true, .kafka = true});
    state.rules.replace(config.rules);
    state.reload_refused = false;
    log::info("reloaded {} rules; other keys change only at a restart", config.rules.size());
  } catch (const std::exception& error) {
    state.reload_refused = true;
    log::error("{}; the former rules stay in force", error.what());
  }
}

}  // namespace tupletrail::forward
