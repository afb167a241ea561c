#include "event/refill.hpp"

#include <nlohmann/json.hpp>
#include "event/id.hpp"

namespace tupletrail::event {

std::string refill_key(std::string_view forwarder) {
  return nlohmann::json{{"refill", forwarder}}.dump();
}

std::string refill_value(const RefillNotice& notice, std::string_view source,
                         std::string_view forwarder) {
  return nlohmann::ordered_json{
      {"v", 1},
      {"id", id_text(notice.at, notice.generation).view()},
      {"source", source},
      {"at", time_text(notice.at).view()},
      {"op", "refill"},
      {"forwarder", forwarder},
      {"reason", notice.reason},
      {"watermark", notice.watermark},
      {"diverged", notice.diverged},
      {"system_id", std::to_string(notice.system_id)},
      {"timeline", notice.timeline},
  }
      .dump();
}

}  // namespace tupletrail::event
