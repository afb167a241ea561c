#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "cli/config.hpp"

namespace httplib {
class Server;
}

namespace tupletrail {

// Serves /metrics, /healthz and /readyz from threads of its own, for as long as it lives.
class HttpListener {
 public:
  HttpListener(const ListenAddress& address, std::function<std::string()> metrics,
               std::function<bool()> is_ready);
  ~HttpListener();
  HttpListener(const HttpListener&) = delete;
  HttpListener& operator=(const HttpListener&) = delete;

 private:
  std::unique_ptr<httplib::Server> server_;
  std::thread thread_;
};

}  // namespace tupletrail
