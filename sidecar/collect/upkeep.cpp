#include "collect/upkeep.hpp"

#include "store/parts.hpp"

namespace tupletrail::collect {
namespace {

constexpr auto kEvery = std::chrono::seconds(5);
constexpr auto kCaughtUpWithin = std::chrono::minutes(1);

class Upkeep : public store::Duty {
 public:
  Upkeep(const Config& config, State& state) : has_mirror_(config.mirror.enabled), state_(state) {}

  [[nodiscard]] std::string name() const override { return "upkeep"; }

  std::chrono::milliseconds run(postgres::Connection& connection,
                                const std::stop_token& /*stop*/) override {
    if (!has_mirror_ &&
        connection.query("SELECT FROM trail.cursors WHERE name = 'mirror'").rows() > 0) {
      connection.query("SELECT trail.mirror_off()");
    }
    // After an outage, an event's other parts may be waiting in Kafka.
    if (state_.progress.settled_at.load() > store::Progress::Clock::now() - kCaughtUpWithin) {
      state_.dead_letters += store::give_up_old_parts(connection);
    }
    return kEvery;
  }

 private:
  bool has_mirror_;
  State& state_;
};

}  // namespace

std::unique_ptr<store::Duty> make_upkeep(const Config& config, State& state) {
  return std::make_unique<Upkeep>(config, state);
}

}  // namespace tupletrail::collect
