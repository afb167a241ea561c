#include "base/progress_bar.hpp"

#include <fmt/core.h>

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "base/log.hpp"
#include "base/quantity.hpp"
#include "base/terminal.hpp"

namespace tupletrail {
namespace {

constexpr int kBarWidth = 20;
constexpr auto kDrawEvery = std::chrono::milliseconds(100);
constexpr auto kLogEvery = std::chrono::milliseconds(10'000);

}  // namespace

std::string progress_line(std::int64_t done, std::int64_t total,
                          std::chrono::duration<double> elapsed) {
  const double share = total > 0 ? static_cast<double>(done) / static_cast<double>(total) : 1;
  const std::string bar(static_cast<std::size_t>(share * kBarWidth), '#');
  const std::string left = done > 0 && done < total
                               ? ", " + format_duration(elapsed * (1 - share) / share) + " left"
                               : "";
  return fmt::format("[{:-<{}}] {:3}%  {}/{} events{}", bar, kBarWidth,
                     static_cast<int>(share * 100), done, total, left);
}

ProgressBar::ProgressBar(std::int64_t total)
    : on_terminal_(is_terminal(STDERR_FILENO)), total_(total) {}

ProgressBar::~ProgressBar() {
  if (on_terminal_ && done_ > 0) {
    show();
    std::cerr << '\n';
  }
}

void ProgressBar::advance() {
  total_ = std::max(total_, ++done_);
  if (Clock::now() - shown_ >= (on_terminal_ ? kDrawEvery : kLogEvery)) {
    show();
  }
}

void ProgressBar::show() {
  shown_ = Clock::now();
  const std::string line = progress_line(done_, total_, shown_ - start_);
  if (on_terminal_) {
    std::cerr << '\r' + line + "\x1b[K";
  } else {
    log::info("{}", line);
  }
}

}  // namespace tupletrail
