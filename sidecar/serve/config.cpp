#include "serve/config.hpp"

#include "config/readers.hpp"

namespace tupletrail {

ConfigKeys api_keys(ApiConfig& api) {
  return {
      {"api.pool_size", [&](const Value& v) { api.pool_size = v.integer(1, 256); }},
      {"api.pool_timeout", [&](const Value& v) { api.pool_timeout = v.duration("10ms", "1h"); }},
      {"api.query_timeout", [&](const Value& v) { api.query_timeout = v.duration("100ms", "1h"); }},
      {"api.rate_limit", [&](const Value& v) { api.rate_limit = v.integer(0, 1000000); }},
      {"api.drain_delay", [&](const Value& v) { api.drain_delay = v.duration("0s", "1h"); }},
      {"api.drain_timeout", [&](const Value& v) { api.drain_timeout = v.duration("100ms", "1d"); }},
      {"api.tls.certificate", [&](const Value& v) { api.tls_certificate = read_file_name(v); }},
      {"api.tls.key", [&](const Value& v) { api.tls_key = read_file_name(v); }}};
}

}  // namespace tupletrail
