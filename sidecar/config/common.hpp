// The small sections that belong to no one stage.
#pragma once

#include <optional>

#include "base/log_settings.hpp"
#include "clients/http/server.hpp"
#include "clients/webhook/webhook.hpp"
#include "config/keys.hpp"

namespace tupletrail {

struct HttpConfig {
  std::optional<http::Address> listen;
};

ConfigKeys http_keys(HttpConfig& http);
ConfigKeys log_keys(log::Settings& settings);
// A blank section counts as none.
ConfigKeys notify_keys(std::optional<webhook::Config>& notify);

}  // namespace tupletrail
