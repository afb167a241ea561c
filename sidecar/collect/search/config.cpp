#include "collect/search/config.hpp"

#include "config/readers.hpp"

namespace tupletrail {
namespace {

std::optional<SearchConfig> read_search(const Value& section) {
  if (section.is_blank()) {
    return std::nullopt;
  }
  SearchConfig search;
  read_keys(section,
            {{"url", [&](const Value& v) { search.url = read_server_url(v); }},
             {"index", [&](const Value& v) { search.index = read_name(v); }},
             {"username", [&](const Value& v) { search.username = read_line(v); }},
             {"password", [&](const Value& v) { search.password = v.secret("a password"); }},
             {"ca_file", [&](const Value& v) { search.ca_file = read_line(v); }},
             {"shards", [&](const Value& v) { search.shards = v.integer(1, 1024); }}});
  require_value(section, "url", search.url);
  if (!search.password.empty()) {
    require_value(section, "username", search.username);
  }
  return search;
}

}  // namespace

ConfigKeys search_keys(std::optional<SearchConfig>& search) {
  return {{"search", [&](const Value& v) { search = read_search(v); }}};
}

}  // namespace tupletrail
