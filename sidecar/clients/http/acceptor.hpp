// Gives each client a thread, up to a limit. At the limit a stalled client makes way for a new one,
// so that slow clients cannot keep a health check waiting.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <thread>

#include "clients/http/peer.hpp"

namespace tupletrail::http {

class Acceptor {
 public:
  // Takes over a socket that listens.
  Acceptor(int socket, TlsContext tls, std::size_t most_clients, std::function<void(Peer&)> serve);
  // Stops accepting, and waits for the clients that are not stalled.
  ~Acceptor();
  Acceptor(const Acceptor&) = delete;
  Acceptor& operator=(const Acceptor&) = delete;

 private:
  struct Slot {
    std::optional<Peer> peer;  // empty once it has been served
    std::jthread thread;
  };

  void accept_clients();
  void admit(int socket);
  void attend(Slot& slot);
  void reduce_to(std::size_t count);

  const int socket_;
  const TlsContext tls_;
  const std::size_t most_clients_;
  const std::function<void(Peer&)> serve_;

  std::mutex mutex_;
  std::condition_variable served_;
  std::list<Slot> slots_;
  std::thread thread_;
};

}  // namespace tupletrail::http
