#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace tupletrail {

// "[#####---------------]  25%  1000/4000 events, 30s left"
std::string progress_line(std::int64_t done, std::int64_t total,
                          std::chrono::duration<double> elapsed);

// A bar on standard error if that is a terminal, and otherwise a line in the log now and then.
class ProgressBar {
 public:
  explicit ProgressBar(std::int64_t total);
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void advance();

 private:
  using Clock = std::chrono::steady_clock;

  void show();

  bool on_terminal_;
  std::int64_t total_;
  std::int64_t done_ = 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point shown_ = start_;
};

}  // namespace tupletrail
