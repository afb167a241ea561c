#include "collect/checks/jobs.hpp"

#include <algorithm>

#include "collect/checks/change_job.hpp"
#include "collect/checks/notice_job.hpp"
#include "collect/checks/schedule_job.hpp"

namespace tupletrail::checks {

void add_jobs(const Checks& checks, const Store& store,
              const std::optional<webhook::Config>& notify, store::Jobs& jobs) {
  const auto registry = std::make_shared<const Registry>(checks);
  jobs.push_back(std::make_unique<NoticeJob>(registry, notify));
  if (!std::ranges::all_of(checks, &Check::scheduled)) {
    jobs.push_back(std::make_unique<ChangeJob>(registry));
  }
  if (std::ranges::any_of(checks, &Check::scheduled)) {
    jobs.push_back(std::make_unique<ScheduleJob>(registry, store));
  }
}

}  // namespace tupletrail::checks
