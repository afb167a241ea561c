#include "forward/worker.hpp"

#include <sys/eventfd.h>
#include <unistd.h>

#include <system_error>
#include <utility>

namespace tupletrail::forward {

Worker::Worker() : descriptor_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (descriptor_ < 0) {
    throw std::system_error(errno, std::generic_category(), "cannot make an eventfd");
  }
  thread_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
}

Worker::~Worker() {
  thread_ = {};
  close(descriptor_);
}

void Worker::start(std::function<void()> job) {
  {
    const std::scoped_lock lock(mutex_);
    job_ = std::move(job);
  }
  job_given_.notify_one();
}

bool Worker::finished() {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(ended_, false)) {
    return false;
  }
  eventfd_t count = 0;
  eventfd_read(descriptor_, &count);
  if (failure_) {
    std::rethrow_exception(std::exchange(failure_, nullptr));
  }
  return true;
}

void Worker::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (job_given_.wait(lock, stop, [this] { return job_ != nullptr; })) {
    const std::function<void()> job = std::exchange(job_, nullptr);
    lock.unlock();
    std::exception_ptr failure;
    try {
      job();
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    failure_ = failure;
    ended_ = true;
    eventfd_write(descriptor_, 1);
  }
}

}  // namespace tupletrail::forward
