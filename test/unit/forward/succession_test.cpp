// Who may go on from a position, against a model of the forwarder that wrote it.
#include "forward/succession.hpp"

#include <gmock/gmock.h>

#include <random>

namespace tupletrail::forward {
namespace {

using namespace std::chrono_literals;

class Succession : public testing::Test {
 protected:
  Succession() {
    stored.system_id = 7;
    stored.timeline = 2;
    stored.generation = 3;
    stored.last_event.seq = 50;
    stored.claimant = {"original", 1};
  }

  // The original's forwarder writes every `gap` until `lives_for` has passed.
  std::optional<Doubt> doubt(Time::duration lives_for = 0s, Time::duration gap = 2s) {
    waited = 0s;
    const Witnesses witnesses{.read_position =
                                  [&] {
                                    stored.written_at =
                                        Timestamp(1s * (std::min(waited, lives_for) / gap));
                                    return stored;
                                  },
                              .read_lineage = [&](const EventId&) { return lineage; },
                              .pause = [&] { return Time(waited += 500ms); }};
    return find_doubt(claimant, witnesses, 1min);
  }

  void promote() {
    lineage.system_id = 7;
    lineage.timeline = 3;
    lineage.timeline_ends = {{1, 10}, {2, 20}};
  }

  Position stored;
  Claimant claimant{"new", 2};
  // Last night's dump, in another cluster.
  source::Lineage lineage{8, 1, {}, 3, 40, false, false};
  Time::duration waited{};
};

TEST_F(Succession, TheSameServerWaitsForNobody) {
  claimant.server = "original";
  EXPECT_EQ(doubt(1h), std::nullopt);
  EXPECT_EQ(waited, 0s);
}

TEST_F(Succession, AnOldDumpNeedsConfirmingEvenIfTheOriginalIsGone) {
  EXPECT_EQ(doubt(), Doubt::kLacksEvents);
  stored.source_error = "refused";
  EXPECT_EQ(doubt(), Doubt::kLacksEvents);
}

TEST_F(Succession, ADatabaseWithEveryEventGoesOnOnceTheOriginalIsSilent) {
  lineage.holds_event = true;
  EXPECT_EQ(doubt(), std::nullopt);
  EXPECT_EQ(doubt(1h), Doubt::kOtherIsLive);
  lineage.marked_as_copy = true;
  EXPECT_EQ(doubt(), Doubt::kMarkedAsCopy);
}

TEST_F(Succession, AWatermarkVouchesForExpiredEventsOnlyInTheSameGenerationOrCluster) {
  lineage.watermark = 50;
  EXPECT_EQ(doubt(), std::nullopt);
  lineage.generation = 4;
  EXPECT_EQ(doubt(), Doubt::kLacksEvents);
  lineage.system_id = 7;  // restarted when a refill had just begun
  lineage.timeline = 2;
  EXPECT_EQ(doubt(), std::nullopt);
}

TEST_F(Succession, APromotedStandbyMayLackEventsAndOverlapWithItsPrimaryForAMinute) {
  promote();
  EXPECT_EQ(doubt(50s), std::nullopt);
  EXPECT_EQ(doubt(70s), Doubt::kOtherIsLive);
}

TEST_F(Succession, AForwarderThatHasLostItsDatabaseIsNotWaitedFor) {
  promote();
  stored.source_error = "refused";
  EXPECT_EQ(doubt(1h), std::nullopt);
  EXPECT_EQ(waited, 0s);
}

TEST_F(Succession, TheProcessThatSawTheOriginalFollowsARestoreButNotAFormerPrimary) {
  claimant.process = 1;
  EXPECT_EQ(doubt(), std::nullopt);
  lineage.system_id = 7;
  EXPECT_EQ(doubt(), Doubt::kLacksEvents);
  lineage.holds_event = true;
  EXPECT_EQ(doubt(), Doubt::kLacksEvents);
}

TEST_F(Succession, ARefillWithoutEventsDoesNotOpenTheWayForAnOldDump) {
  stored.last_event = {};
  stored.watermark = 45;
  EXPECT_EQ(doubt(), std::nullopt);
  lineage.generation = 2;
  EXPECT_EQ(doubt(), Doubt::kLacksEvents);
  stored.watermark = 0;
  EXPECT_EQ(doubt(), std::nullopt);
}

TEST_F(Succession, APositionOfTheFirstReleaseIsJudgedByItsCluster) {
  stored.claimant = {};
  EXPECT_EQ(doubt(), Doubt::kLacksEvents);
  lineage.system_id = 7;
  lineage.timeline = 2;
  EXPECT_EQ(doubt(), std::nullopt);
  EXPECT_EQ(waited, 0s);
}

TEST_F(Succession, NoCopyDisplacesALiveForwarderAndNoDeposedLeaderPassesForOne) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    lineage = {7 + random() % 2, 2, {}, 3, 40, random() % 2 == 0, random() % 2 == 0};
    if (random() % 2 == 0) {
      promote();
    }
    const Time::duration gap = 1ms * (1 + random() % 7000);
    ASSERT_EQ(doubt(1h, gap), Doubt::kOtherIsLive) << round;
    ASSERT_NE(doubt(1ms * (random() % 5000), gap), Doubt::kOtherIsLive) << round;
  }
}

}  // namespace
}  // namespace tupletrail::forward
