#include "clients/postgres/pool.hpp"

#include <poll.h>

namespace tupletrail::postgres {
namespace {

// A server says nothing to an idle connection but goodbye.
bool was_closed(const Connection& connection) {
  pollfd descriptor{connection.socket(), POLLIN, 0};
  return poll(&descriptor, 1, 0) != 0;
}

}  // namespace

void Pool::run(const std::function<void(Connection&)>& work) {
  std::optional<Connection> connection = take_turn();
  try {
    if (!connection || was_closed(*connection)) {
      connection.reset();
      connection = open_();
    }
    work(*connection);
  } catch (const Error& error) {
    if (is_outage(error)) {
      connection.reset();
    }
    const bool has_failed = !connection;
    end_turn(std::move(connection));
    if (has_failed) {
      throw Error(error.what());
    }
    throw;
  } catch (...) {
    end_turn(std::move(connection));
    throw;
  }
  end_turn(std::move(connection));
}

Pool::Load Pool::load() {
  const std::scoped_lock lock(mutex_);
  return {in_use_, waiting_.size()};
}

std::optional<Connection> Pool::take_turn() {
  std::unique_lock lock(mutex_);
  const auto place = waiting_.emplace(waiting_.end());
  const bool has_turn = place->wait_for(
      lock, longest_wait_, [&] { return place == waiting_.begin() && in_use_ < size_; });
  waiting_.erase(place);
  if (!waiting_.empty()) {
    waiting_.front().notify_one();
  }
  if (!has_turn) {
    throw Busy();
  }
  ++in_use_;
  if (idle_.empty()) {
    return std::nullopt;
  }
  Connection connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

void Pool::end_turn(std::optional<Connection> connection) {
  const std::scoped_lock lock(mutex_);
  --in_use_;
  if (connection) {
    idle_.push_back(std::move(*connection));
  }
  if (!waiting_.empty()) {
    waiting_.front().notify_one();
  }
}

bool is_outage(const Error& error) {
  const std::string& state = error.sqlstate();
  const bool is_read_only = state == "25006";  // a primary that has been demoted
  return state.empty() || state.starts_with("08") || state.starts_with("53") ||
         state.starts_with("57P") || is_read_only;
}

}  // namespace tupletrail::postgres
