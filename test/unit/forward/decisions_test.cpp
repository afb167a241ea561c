// Single decisions. The simulator tries them together.
#include <gmock/gmock.h>

#include "forward/pacer.hpp"
#include "forward/start.hpp"
#include "forward/stream_tracker.hpp"

namespace tupletrail::forward {
namespace {

using namespace std::chrono_literals;

constexpr CommitId kStoredCommit{500, Timestamp(5s)};
constexpr Time kNow(1h);

Position stored_position() {
  Position position;
  position.system_id = 7;
  position.timeline = 1;
  position.generation = 3;
  position.publication = "p";
  position.refill_lsn = 100;
  position.lsn = 600;
  position.commit = kStoredCommit;
  position.events = 2;
  position.watermark = 40;
  return position;
}

class Start : public testing::Test {
 protected:
  std::string_view decision(std::optional<Reason> known = std::nullopt) {
    const auto reason = reason_to_refill(stored, facts, known);
    return reason ? reason_text(*reason) : "resume";
  }

  std::optional<Position> stored = stored_position();
  source::SourceFacts facts{7, 1, {}, 900, {30, 3, "p", 50, 0}, source::Slot{400, false}};
};

TEST_F(Start, ResumesFromASlotBetweenTheRefillAndThePosition) {
  for (const auto& [lsn, expected] :
       {std::pair(99, "slot_moved"), {100, "resume"}, {600, "resume"}, {601, "slot_moved"}}) {
    facts.slot->confirmed = lsn;
    EXPECT_EQ(decision(), expected) << lsn;
  }
}

TEST_F(Start, TrustsAFailoverSlotOnlyUpToTheFork) {
  facts.timeline = 2;
  EXPECT_EQ(decision(), "failover");
  facts.timeline_ends[1] = 400;
  EXPECT_EQ(decision(), "resume");
  stored->refill_end_lsn = 401;
  EXPECT_EQ(decision(), "failover");
  stored->refill_end_lsn = 0;
  facts.timeline_ends[1] = 399;
  EXPECT_EQ(decision(), "failover");
}

TEST_F(Start, DoesNotWaitForAServerThatIsBehindKafka) {
  facts.end_of_wal = kStoredCommit.lsn;
  EXPECT_EQ(decision(), "restored");
}

TEST_F(Start, NamesWhatItSeesBeforeWhatTheStreamSaid) {
  EXPECT_EQ(decision(Reason::kStreamUnreadable), "stream_unreadable");
  facts.status.publication = "q";
  EXPECT_EQ(decision(Reason::kStreamUnreadable), "publication_changed");
}

TEST_F(Start, RefillsFromTheLowerOfTwoWatermarks) {
  EXPECT_EQ(agreed_watermark(stored, facts.status), 30);
  facts.status.watermark = 45;
  EXPECT_EQ(agreed_watermark(stored, facts.status), 40);
  EXPECT_EQ(agreed_watermark(std::nullopt, facts.status), 0);
  facts.status.last_seq = 1;
  EXPECT_EQ(agreed_watermark(stored, facts.status), 0);
}

TEST(StreamTracker, SkipsExactlyWhatKafkaHolds) {
  StreamTracker progress(stored_position(), 400);
  progress.begin({450, {}});
  EXPECT_FALSE(progress.admit({1, {}}));
  progress.commit(460);
  progress.begin(kStoredCommit);
  EXPECT_FALSE(progress.admit({2, {}}));
  EXPECT_FALSE(progress.admit({3, {}}));
  EXPECT_TRUE(progress.admit({4, {}}));
  progress.keepalive(700);
  EXPECT_EQ(progress.position().events, 3);
  EXPECT_EQ(progress.position().lsn, 460);
  progress.commit(510);
  EXPECT_EQ(progress.position().lsn, 510);
}

TEST(StreamTracker, NoticesAnotherHistory) {
  EXPECT_THROW(StreamTracker(stored_position(), 400).begin({500, {}}), StreamUnusable);
  EXPECT_THROW(StreamTracker(stored_position(), 400).begin({501, kStoredCommit.time}),
               StreamUnusable);
  EXPECT_THROW(StreamTracker(stored_position(), 400).keepalive(501), StreamUnusable);
  EXPECT_NO_THROW(StreamTracker(stored_position(), 400).keepalive(500));
}

class Pacing : public testing::Test {
 protected:
  void transaction(std::size_t bytes, std::chrono::microseconds age = {}) {
    pacer.begin_transaction(age);
    pacer.add(bytes, kNow);
    pacer.end_transaction();
  }

  Pacer pacer{{.batch_bytes = 100, .whole_transaction_bytes = 30}};
};

TEST_F(Pacing, AFreshTransactionGoesAtOnce) {
  EXPECT_EQ(pacer.due(false), std::nullopt);
  transaction(10);
  EXPECT_EQ(pacer.due(false), kNow);
}

TEST_F(Pacing, ABacklogWaitsForAFullBatch) {
  transaction(10, 1min);
  EXPECT_GT(pacer.due(false), kNow);
  transaction(90, 1min);
  EXPECT_EQ(pacer.due(true), kNow);
}

TEST_F(Pacing, ReadingGoesOnWhileABatchIsInFlight) {
  transaction(10);
  pacer.hand_over();
  transaction(99);
  EXPECT_TRUE(pacer.has_room());
  transaction(1);
  EXPECT_FALSE(pacer.has_room());
  EXPECT_EQ(pacer.due(false), std::nullopt);
  pacer.batch_published();
  EXPECT_EQ(pacer.due(false), kNow);
}

TEST_F(Pacing, InputIsLeftToGatherOnlyIfThatDelaysNoFreshEvent) {
  transaction(10, 1min);
  EXPECT_TRUE(pacer.input_can_wait());
  transaction(10);
  EXPECT_FALSE(pacer.input_can_wait());
  pacer.hand_over();
  EXPECT_TRUE(pacer.input_can_wait());
  pacer.batch_published();
  EXPECT_FALSE(pacer.input_can_wait());
}

TEST_F(Pacing, OnlyALargeTransactionIsSplit) {
  transaction(99);
  pacer.begin_transaction({});
  pacer.add(30, kNow);
  EXPECT_TRUE(pacer.has_room());
  EXPECT_EQ(pacer.due(false), std::nullopt);
  pacer.add(1, kNow);
  EXPECT_EQ(pacer.due(false), kNow);
}

TEST_F(Pacing, NothingIsReadBesideAHugeEvent) {
  transaction(1000);
  pacer.hand_over();
  EXPECT_FALSE(pacer.has_room());
}

}  // namespace
}  // namespace tupletrail::forward
