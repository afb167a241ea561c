#include "collect/upkeep.hpp"

#include "collect/mirror/mirror.hpp"
#include "store/erasure/dead_letters.hpp"
#include "store/parts.hpp"
#include "store/retention.hpp"

namespace tupletrail::collect {
namespace {

constexpr auto kUpkeepEvery = std::chrono::seconds(5);
constexpr auto kCaughtUpWithin = std::chrono::minutes(1);
constexpr auto kExpireEvery = std::chrono::hours(1);

class Upkeep : public store::Job {
 public:
  Upkeep(const Config& config, State& state) : config_(config), state_(state) {}

  [[nodiscard]] std::string name() const override { return "upkeep"; }

  void start(postgres::Connection& connection) override {
    if (!config_.mirror.enabled) {
      mirror::switch_off(connection);
    }
  }

  std::chrono::milliseconds run(postgres::Connection& connection,
                                const std::stop_token& /*stop*/) override {
    // After an outage, an event's other parts may be waiting in Kafka.
    const bool is_caught_up =
        state_.caught_up.at.load() > store::CaughtUp::Clock::now() - kCaughtUpWithin;
    if (is_caught_up) {
      state_.dead_letters += store::give_up_old_parts(connection);
    }
    // A hold may be waiting in Kafka too.
    if (is_caught_up && store::CaughtUp::Clock::now() >= next_expiry_) {
      expire(connection);
      next_expiry_ = store::CaughtUp::Clock::now() + kExpireEvery;
    }
    return kUpkeepEvery;
  }

 private:
  void expire(postgres::Connection& connection) const {
    if (const auto& retention = config_.store.dead_letter_retention) {
      mirror::remember_losses(connection);
      store::expire_dead_letters(connection, store::interval_of(*retention));
    }
    if (const auto& retention = config_.mirror.retention) {
      mirror::expire_rows(connection, store::interval_of(*retention));
    }
  }

  const Config& config_;
  State& state_;
  store::CaughtUp::Clock::time_point next_expiry_;
};

}  // namespace

std::unique_ptr<store::Job> make_upkeep(const Config& config, State& state) {
  return std::make_unique<Upkeep>(config, state);
}

}  // namespace tupletrail::collect
