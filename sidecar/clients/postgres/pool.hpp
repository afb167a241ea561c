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

namespace tupletrail::serve {

class Pool {
 public:
  struct Load {
    std::size_t in_use = 0;
    std::size_t waiting = 0;
  };

  // Connections are opened as they are needed.
  Pool(std::size_t size, std::chrono::milliseconds longest_wait,
       std::function<postgres::Connection()> open)
      : size_(size), longest_wait_(longest_wait), open_(std::move(open)) {}

  // `work` must leave no transaction open. Throws an api::Refusal if the wait is too long, and a
  // postgres::Error without a SQLSTATE if no connection can be opened.
  void run(const std::function<void(postgres::Connection&)>& work);

  Load load();

 private:
  std::optional<postgres::Connection> take_turn();
  void end_turn(std::optional<postgres::Connection> connection);

  const std::size_t size_;
  const std::chrono::milliseconds longest_wait_;
  const std::function<postgres::Connection()> open_;

  std::mutex mutex_;
  std::list<std::condition_variable> waiting_;
  std::vector<postgres::Connection> idle_;
  std::size_t in_use_ = 0;
};

// Whether the error says that the connection is gone, or that the server cannot work now.
bool is_outage(const postgres::Error& error);

}  // namespace tupletrail::serve
