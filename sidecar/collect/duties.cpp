#include "collect/duties.hpp"

#include "collect/archive/duties.hpp"
#include "collect/checks/duties.hpp"
#include "collect/upkeep.hpp"
#include "collect/mirror/mirror.hpp"
#include "collect/search/indexer.hpp"

namespace tupletrail::collect {

std::vector<std::unique_ptr<store::Duty>> make_duties(const Config& config, State& state) {
  std::vector<std::unique_ptr<store::Duty>> duties;
  duties.push_back(make_upkeep(config, state));
  if (config.search) {
    duties.push_back(search::make_indexer(*config.search));
  }
  for (auto& duty : archive::make_duties(config)) {
    duties.push_back(std::move(duty));
  }
  if (config.mirror.enabled) {
    duties.push_back(mirror::make_duty(config, state.progress));
  }
  checks::add_duties(config, duties);
  return duties;
}

}  // namespace tupletrail::collect
