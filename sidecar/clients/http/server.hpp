// The one adapter over cpp-httplib for the API.
#pragma once

#include <functional>
#include <memory>
#include <thread>

#include "cli/config.hpp"
#include "clients/http/message.hpp"

namespace httplib {
class Server;
}

namespace tupletrail::serve {

// Each open request has a thread. The rest of them keep health checks and refusals quick.
inline constexpr int kMostOpenRequests = 256;
inline constexpr int kSpareThreads = 32;

class Listener {
 public:
  using Handler = std::function<Reply(const Request&)>;

  Listener(const ListenAddress& address, const ApiConfig& config, Handler handler);
  // Stops accepting, and waits for the requests that it has.
  ~Listener();
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

 private:
  std::unique_ptr<httplib::Server> server_;
  Handler handler_;
  int socket_ = -1;
  std::thread thread_;
};

}  // namespace tupletrail::serve
