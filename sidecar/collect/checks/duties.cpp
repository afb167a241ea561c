#include "collect/checks/duties.hpp"

#include <algorithm>

#include "collect/checks/change_duty.hpp"
#include "collect/checks/notice_duty.hpp"
#include "collect/checks/schedule_duty.hpp"

namespace tupletrail::checks {

void add_duties(const Config& config, std::vector<std::unique_ptr<store::Duty>>& duties) {
  const auto registry = std::make_shared<const Registry>(config.checks);
  duties.push_back(std::make_unique<NoticeDuty>(registry, config.notify));
  if (!std::ranges::all_of(config.checks, &Check::scheduled)) {
    duties.push_back(std::make_unique<ChangeDuty>(registry));
  }
  if (std::ranges::any_of(config.checks, &Check::scheduled)) {
    duties.push_back(std::make_unique<ScheduleDuty>(
        registry, Store{config.store.postgres, config.mirror.enabled}));
  }
}

}  // namespace tupletrail::checks
