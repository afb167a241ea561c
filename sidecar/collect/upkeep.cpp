#include "collect/upkeep.hpp"

#include "collect/mirror/mirror.hpp"
#include "store/parts.hpp"

namespace tupletrail::collect {
namespace {

constexpr auto kUpkeepEvery = std::chrono::seconds(5);
constexpr auto kCaughtUpWithin = std::chrono::minutes(1);

class Upkeep : public store::Job {
 public:
  Upkeep(const Config& config, State& state) : has_mirror_(config.mirror.enabled), state_(state) {}

  [[nodiscard]] std::string name() const override { return "upkeep"; }

  void start(postgres::Connection& connection) override {
    if (!has_mirror_) {
      mirror::switch_off(connection);
    }
  }

  std::chrono::milliseconds run(postgres::Connection& connection,
                                const std::stop_token& /*stop*/) override {
    // After an outage, an event's other parts may be waiting in Kafka.
    if (state_.caught_up.at.load() > store::CaughtUp::Clock::now() - kCaughtUpWithin) {
      state_.dead_letters += store::give_up_old_parts(connection);
    }
    return kUpkeepEvery;
  }

 private:
  bool has_mirror_;
  State& state_;
};

}  // namespace

std::unique_ptr<store::Job> make_upkeep(const Config& config, State& state) {
  return std::make_unique<Upkeep>(config, state);
}

}  // namespace tupletrail::collect
