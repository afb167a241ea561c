#include "base/signals.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <system_error>

namespace tupletrail::signals {
namespace {

std::atomic<bool> stopping{false};
std::atomic<bool> reloading{false};

void on_stop(int /*signal*/) {
  const int interrupted_errno = errno;
  request_stop();
  errno = interrupted_errno;
}

void on_reload(int /*signal*/) {
  reloading = true;
}

void handle(int signal, void (*handler)(int), unsigned flags) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(SA_RESTART | flags);
  sigaction(signal, &action, nullptr);
}

}  // namespace

void catch_stop() {
  if (stop_fd() < 0) {
    throw std::system_error(errno, std::generic_category(), "could not create an eventfd");
  }
  handle(SIGTERM, on_stop, SA_RESETHAND);
  handle(SIGINT, on_stop, SA_RESETHAND);
}

void catch_reload() {
  handle(SIGHUP, on_reload, 0);
}

bool stop_requested() {
  return stopping;
}

void request_stop() {
  stopping = true;
  eventfd_write(stop_fd(), 1);
}

int stop_fd() {
  static const int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  return fd;
}

bool sleep_for(std::chrono::milliseconds duration) {
  using std::chrono::milliseconds;
  using std::chrono::steady_clock;
  constexpr milliseconds kLongestPoll = std::chrono::hours(1);
  const auto deadline = steady_clock::now() + duration;
  while (!stopping && steady_clock::now() < deadline) {
    const auto left = std::chrono::ceil<milliseconds>(deadline - steady_clock::now());
    pollfd stop{stop_fd(), POLLIN, 0};
    poll(&stop, 1, static_cast<int>(std::clamp(left, milliseconds(0), kLongestPoll).count()));
  }
  return !stopping;
}

bool take_reload_request() {
  return reloading.exchange(false);
}

}  // namespace tupletrail::signals
