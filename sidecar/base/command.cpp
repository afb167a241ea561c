#include "base/command.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <system_error>

#include "base/signals.hpp"

namespace tupletrail {
namespace {

constexpr auto kLongestCommand = std::chrono::seconds(20);
constexpr std::size_t kLongestOutput = std::size_t{64} << 10;
constexpr int kLookAtCommandEveryMs = 20;

class Child {
 public:
  explicit Child(std::vector<std::string>& command) {
    std::vector<char*> arguments;
    arguments.reserve(command.size() + 1);
    for (std::string& word : command) {
      arguments.push_back(word.data());
    }
    arguments.push_back(nullptr);
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot run " + command.front());
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    const int error =
        posix_spawnp(&pid_, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    output_ = ends[0];
    if (error != 0) {
      close(output_);
      throw std::system_error(error, std::generic_category(), "cannot run " + command.front());
    }
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  ~Child() {
    close(output_);
    if (!has_ended_) {
      kill(pid_, SIGKILL);
      waitpid(pid_, nullptr, 0);
    }
  }

  // Waits a moment for more. Returns false once the program has ended and nothing is left to read.
  bool read_into(std::string& text) {
    has_ended_ = has_ended_ || waitpid(pid_, &status_, WNOHANG) == pid_;
    pollfd wanted{.fd = is_at_end_ ? -1 : output_, .events = POLLIN, .revents = 0};
    if (poll(&wanted, 1, has_ended_ ? 0 : kLookAtCommandEveryMs) <= 0) {
      return !has_ended_;
    }
    std::array<char, 4096> bytes{};
    const ssize_t count = read(output_, bytes.data(), bytes.size());
    text.append(bytes.data(), count > 0 ? count : 0);
    is_at_end_ = count == 0;
    return true;
  }

  // As a shell gives it.
  [[nodiscard]] int exit_code() const {
    return WIFEXITED(status_) ? WEXITSTATUS(status_) : 128 + WTERMSIG(status_);
  }

 private:
  pid_t pid_ = 0;
  int output_ = -1;
  int status_ = 0;
  bool is_at_end_ = false;
  bool has_ended_ = false;
};

}  // namespace

std::string output_of(std::vector<std::string> command) {
  const auto deadline = std::chrono::steady_clock::now() + kLongestCommand;
  Child child(command);
  std::string text;
  while (child.read_into(text)) {
    if (text.size() > kLongestOutput) {
      throw std::runtime_error(command.front() + " prints more than 64 kB");
    }
    if (std::chrono::steady_clock::now() > deadline || signals::stop_requested()) {
      throw std::runtime_error(command.front() + " has not ended in time; it has 20 s");
    }
  }
  if (child.exit_code() != 0) {
    throw std::runtime_error(fmt::format("{} exited with {}", command.front(), child.exit_code()));
  }
  return text;
}

}  // namespace tupletrail
