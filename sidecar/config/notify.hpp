#pragma once

#include <chrono>
#include <map>
#include <string>

namespace tupletrail {

struct NotifyConfig {
  std::string url;                             // may be a secret
  std::map<std::string, std::string> headers;  // names in lower case; values may be secret
  std::string ca_file;
  std::chrono::milliseconds timeout = std::chrono::seconds(10);
};

}  // namespace tupletrail
