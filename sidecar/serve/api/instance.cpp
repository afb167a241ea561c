#include "serve/api/instance.hpp"

#include "serve/api/databases.hpp"
#include "serve/api/trails.hpp"

namespace tupletrail::api {

Instance::Instance(const serve::Config& settings)
    : config(settings),
      trail(make_trail(settings)),
      pool(settings.api.pool_size, settings.api.pool_timeout,
           [this] {
             return open_database(config, "tupletrail serve", [this] { return giving_up.load(); });
           }),
      source_pool(1, std::chrono::seconds(1),
                  [this] { return open_source(config, [this] { return giving_up.load(); }); }) {}

}  // namespace tupletrail::api
