// A thread that does one job at a time, and whose end of job poll() can wait for.
#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

namespace tupletrail::forward {

class Worker {
 public:
  Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  // Waits for the job.
  ~Worker();

  void start(std::function<void()> job);
  // True once for each job, when it has ended. Throws what the job threw.
  bool finished();
  // Readable when finished() has something to say.
  [[nodiscard]] int descriptor() const { return descriptor_; }

 private:
  void work(const std::stop_token& stop);

  int descriptor_;
  std::mutex mutex_;
  std::condition_variable_any job_given_;
  std::function<void()> job_;
  bool ended_ = false;
  std::exception_ptr failure_;
  std::jthread thread_;
};

}  // namespace tupletrail::forward
