#include "serve/config.hpp"

#include "base/quantity.hpp"
#include "config/readers.hpp"

namespace tupletrail {
namespace {

std::int64_t reply_memory(const Value& value) {
  constexpr std::string_view kWhat = "a size of 32MB or more, such as 256MB";
  const auto size = parse_size(value.text(kWhat));
  if (!size || size < parse_size("32MB")) {
    value.expected(kWhat);
  }
  return *size;
}

}  // namespace

ConfigKeys api_keys(ApiConfig& api) {
  return {
      {"api.pool_size", [&](const Value& v) { api.pool_size = v.integer(1, 256); }},
      {"api.pool_timeout", [&](const Value& v) { api.pool_timeout = v.duration("10ms", "1h"); }},
      {"api.query_timeout", [&](const Value& v) { api.query_timeout = v.duration("100ms", "1h"); }},
      {"api.reply_memory", [&](const Value& v) { api.reply_memory = reply_memory(v); }},
      {"api.rate_limit", [&](const Value& v) { api.rate_limit = v.integer(0, 1000000); }},
      {"api.drain_delay", [&](const Value& v) { api.drain_delay = v.duration("0s", "1h"); }},
      {"api.drain_timeout", [&](const Value& v) { api.drain_timeout = v.duration("100ms", "1d"); }},
      {"api.tls.certificate", [&](const Value& v) { api.tls_certificate = read_file_name(v); }},
      {"api.tls.key", [&](const Value& v) { api.tls_key = read_file_name(v); }}};
}

}  // namespace tupletrail
