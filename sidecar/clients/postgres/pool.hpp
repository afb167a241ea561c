// A bounded set of connections, for which requests wait in turn.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <vector>

#include "clients/postgres/connection.hpp"

namespace tupletrail::postgres {

class Pool {
 public:
  class Busy : public std::runtime_error {
   public:
    Busy() : std::runtime_error("no database connection became free in time; try again") {}
  };

  struct Load {
    std::size_t in_use = 0;
    std::size_t waiting = 0;
  };

  // Connections are opened as they are needed.
  Pool(std::size_t size, std::chrono::milliseconds longest_wait, std::function<Connection()> open)
      : size_(size), longest_wait_(longest_wait), open_(std::move(open)) {}

  // `work` must leave no transaction open. Throws Busy if the wait is too long, and an
  // Error without a SQLSTATE if no connection can be opened.
  void run(const std::function<void(Connection&)>& work);

  Load load();

 private:
  std::optional<Connection> take_turn();
  void end_turn(std::optional<Connection> connection);

  const std::size_t size_;
  const std::chrono::milliseconds longest_wait_;
  const std::function<Connection()> open_;

  std::mutex mutex_;
  std::list<std::condition_variable> waiting_;
  std::vector<Connection> idle_;
  std::size_t in_use_ = 0;
};

// Whether the error says that the connection is gone, or that the server cannot work now.
bool is_outage(const Error& error);

}  // namespace tupletrail::postgres
