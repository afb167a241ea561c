// The one adapter over cpp-httplib.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "clients/http/message.hpp"

namespace tupletrail::http {

class Acceptor;

struct Address {
  std::string host;
  std::uint16_t port = 0;
};

struct ServerOptions {
  Address address;
  int most_connections = 0;          // each has a thread
  std::string tls_certificate = {};  // file names; both or neither
  std::string tls_key = {};
};

class Server {
 public:
  using Handler = std::function<Reply(const Received&)>;

  // Throws if the address cannot be listened on.
  Server(const ServerOptions& options, const Handler& handler);
  // Stops accepting, and waits for the requests that it has.
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

 private:
  class Protocol;

  std::unique_ptr<Protocol> protocol_;
  std::unique_ptr<Acceptor> acceptor_;
};

}  // namespace tupletrail::http
