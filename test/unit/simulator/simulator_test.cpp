// SEED=n replays one schedule and prints its course. SEEDS=n runs that many.
#include <gmock/gmock.h>

#include <cstdlib>

#include "simulation.hpp"

namespace tupletrail::simulator {
namespace {

using testing::HasSubstr;

std::uint64_t from_environment(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

std::string first_violation(Mutant mutant) {
  std::string violation;
  for (std::uint64_t seed = 1; seed <= 500 && violation.empty(); ++seed) {
    violation = simulate(seed, mutant).violation;
  }
  return violation;
}

TEST(Simulator, EveryPromiseHoldsUnderEverySchedule) {
  if (const std::uint64_t seed = from_environment("SEED", 0)) {
    EXPECT_EQ(simulate(seed, Mutant::kNone, true).violation, "");
    return;
  }
  const std::uint64_t seeds = from_environment("SEEDS", 5000);
  for (std::uint64_t seed = 1; seed <= seeds; ++seed) {
    ASSERT_EQ(simulate(seed).violation, "") << "replay it with SEED=" << seed;
  }
}

TEST(Simulator, SchedulesReachEveryCauseOfARefill) {
  Outcome total;
  for (std::uint64_t seed = 1; seed <= 300; ++seed) {
    Outcome outcome = simulate(seed);
    total.events += outcome.events;
    total.failed_attempts += outcome.failed_attempts;
    total.refills.merge(outcome.refills);
  }
  EXPECT_GT(total.events, 10'000);
  EXPECT_GT(total.failed_attempts, 1000);
  for (const char* reason :
       {"no_position", "other_cluster", "failover", "restored", "slot_missing", "slot_invalidated",
        "slot_moved", "publication_changed", "refill_interrupted"}) {
    EXPECT_TRUE(total.refills.contains(reason)) << reason;
  }
}

TEST(Simulator, ASeedReplaysTheSameRun) {
  EXPECT_EQ(simulate(7), simulate(7));
  EXPECT_NE(simulate(7), simulate(8));
}

TEST(Checker, CatchesAnEarlyConfirm) {
  EXPECT_THAT(first_violation(Mutant::kConfirmWhatWasRead), HasSubstr("early confirm"));
}

TEST(Checker, CatchesAWatermarkThatPassesARunningTransaction) {
  EXPECT_THAT(first_violation(Mutant::kIgnoreRunningTransactions), HasSubstr("early watermark"));
}

TEST(Checker, CatchesRowsThatAnAlteredPublicationSkipped) {
  EXPECT_THAT(first_violation(Mutant::kIgnorePublicationChanges), HasSubstr("Kafka lacks"));
}

TEST(Checker, CatchesACompletenessThatIgnoresUnreadWal) {
  EXPECT_THAT(first_violation(Mutant::kTakeReadWalForAll), HasSubstr("early complete_to"));
}

TEST(Checker, CatchesARefillThatOverlapsTheStream) {
  EXPECT_THAT(first_violation(Mutant::kRefillAllThatIsVisible),
              testing::AnyOf(HasSubstr("repeated without a refill"), HasSubstr("comes after")));
}

TEST(Checker, CatchesAForwarderThatGivesUpOnABusyServer) {
  EXPECT_THAT(first_violation(Mutant::kTakeDecodingForSilence), HasSubstr("does not catch up"));
}

TEST(Checker, CatchesARepeatWithinATransaction) {
  EXPECT_THAT(first_violation(Mutant::kForgetEventsDone), HasSubstr("repeated without a refill"));
}

}  // namespace
}  // namespace tupletrail::simulator
