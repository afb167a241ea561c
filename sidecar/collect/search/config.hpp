#pragma once

#include <optional>
#include <string>

#include "config/keys.hpp"

namespace tupletrail {

struct SearchConfig {
  std::string url;                   // without credentials or a closing slash
  std::string index = "tupletrail";  // the alias that readers use
  std::string username;
  std::string password;
  std::string ca_file;
  int shards = 1;
};

// A blank section counts as none.
ConfigKeys search_keys(std::optional<SearchConfig>& search);

}  // namespace tupletrail
