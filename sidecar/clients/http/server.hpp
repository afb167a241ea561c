// The one adapter over cpp-httplib.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "clients/http/message.hpp"

namespace httplib {
class Server;
}

namespace tupletrail::http {

struct Address {
  std::string host;
  std::uint16_t port = 0;
};

struct ServerOptions {
  Address address;
  int threads = 0;                   // each open request has one
  std::string tls_certificate = {};  // file names; both or neither
  std::string tls_key = {};
};

class Server {
 public:
  using Handler = std::function<Reply(const Received&)>;

  // Throws if the address cannot be listened on.
  Server(const ServerOptions& options, Handler handler);
  // Stops accepting, and waits for the requests that it has.
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

 private:
  std::unique_ptr<httplib::Server> server_;
  Handler handler_;
  int socket_ = -1;
  std::thread thread_;
};

}  // namespace tupletrail::http
