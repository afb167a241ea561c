#include <gtest/gtest.h>

#include <random>

#include "base/exit.hpp"
#include "cli/config.hpp"
#include "clients/postgres/input.hpp"
#include "collect/lag.hpp"
#include "collect/mirror/holdback.hpp"
#include "event/id.hpp"

namespace tupletrail {
namespace {

using namespace std::chrono_literals;
using Time = store::CaughtUp::Clock::time_point;

TEST(StoreFormats, ReadsTheTimesAndIdsThatTheForwarderWrites) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 2000; ++round) {
    const Timestamp at(std::chrono::microseconds(random() % 250'000'000'000'000'000));
    const std::string text(event::id_text(at, static_cast<std::int64_t>(random() >> 2U)).view());
    const event::Uuid id = event::parse_uuid(text).value();
    ASSERT_EQ(parse_rfc3339(time_text(at).view()), at);
    ASSERT_EQ(event::uuid_text(id), text);
    ASSERT_TRUE(event::spells_time(id, at));
    ASSERT_FALSE(event::spells_time(id, at + 1us));
  }
}

TEST(StoreFormats, RefusesTimesThatAreAmbiguousOrUnreal) {
  EXPECT_EQ(parse_rfc3339("1970-01-01 05:30:01.5+05:30"), Timestamp(1500ms));
  for (const char* text : {"", "2026-01-01", "2026-01-01T10:00:00", "2025-02-29T10:00:00Z",
                           "2026-01-01T24:00:00Z", "2026-01-01T10:00:00.Z", "0000-01-01T10:00:00Z",
                           "2026-01-01T10:00:00+16:00", "2026-01-01T10:00:00Z "}) {
    EXPECT_FALSE(parse_rfc3339(text)) << text;
  }
}

TEST(StoreFormats, KnowsTheLimitsOfNumeric) {
  for (const char* text : {"0", "-0.0", "1E+5", "1e131071", "1e-16383"}) {
    EXPECT_TRUE(postgres::is_storable_number(text)) << text;
  }
  for (const char* text : {"", "-", "01", "1.", "1e", "1e131072", "0.1e-16383", "1e99999999999"}) {
    EXPECT_FALSE(postgres::is_storable_number(text)) << text;
  }
}

TEST(Topics, FieldsStandForAnythingButInternalTopics) {
  EXPECT_TRUE(collect::reads_topic("audit.{source}.{table}", "audit.shop.eu.orders"));
  EXPECT_FALSE(collect::reads_topic("audit.{source}", "audit."));
  EXPECT_FALSE(collect::reads_topic("audit.{source}", "auditxshop"));
  EXPECT_FALSE(collect::reads_topic("{source}", "__consumer_offsets"));
  EXPECT_FALSE(collect::reads_topic("{source}", "tupletrail.position.shop.shop"));
}

kafka::Offsets offsets(std::int64_t first, std::int64_t second) {
  return {{{"t", 0}, first}, {{"t", 1}, second}};
}

TEST(Lag, CatchesUpUnderSteadyLoadButNotPastAStuckPartition) {
  collect::Lag lag;
  lag.observe(Time(1s), offsets(0, 4), offsets(10, 10), {});
  EXPECT_EQ(lag.records(), offsets(10, 6));
  lag.observe(Time(2s), offsets(0, 4), offsets(20, 20), offsets(20, 9));
  EXPECT_EQ(lag.caught_up_at(), Time::min());
  lag.observe(Time(3s), offsets(0, 4), offsets(30, 30), offsets(25, 10));
  EXPECT_EQ(lag.caught_up_at(), Time(1s));
  // The topic was made again.
  lag.observe(Time(4s), offsets(0, 0), offsets(2, 0), offsets(2, 0));
  EXPECT_EQ(lag.caught_up_at(), Time(4s));
}

TEST(Lag, DoesNotCatchUpWhileAPartitionIsUnknown) {
  collect::Lag lag;
  lag.observe(Time(1s), offsets(0, 0), offsets(5, 5), offsets(5, 5), false);
  EXPECT_EQ(lag.records(), offsets(0, 0));
  EXPECT_EQ(lag.caught_up_at(), Time::min());
}

TEST(Holdback, WaitsUntilEarlierRecordsAreStoredAndQueued) {
  mirror::Holdback holdback;
  holdback.observe({.caught_up_at = Time(1s), .committed = 10, .drawn = 10, .now = Time(2s)});
  holdback.note_queued(10);
  holdback.observe({.caught_up_at = Time(1s), .committed = 20, .drawn = 20, .now = Time(3s)});
  holdback.note_queued(20);
  EXPECT_EQ(holdback.ready(), 0);
  holdback.observe({.caught_up_at = Time(3s), .committed = 25, .drawn = 30, .now = Time(4s)});
  holdback.note_queued(25);
  EXPECT_EQ(holdback.ready(), 0);
  holdback.note_queued(30);
  EXPECT_EQ(holdback.ready(), 10);
}

std::string refusal(const std::string& text) {
  try {
    parse_config(text, "t.yaml", {.store = true});
  } catch (const UsageError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(CollectorConfig, AnEmptySectionSwitchesTheMirrorOn) {
  const Config config = parse_config("kafka: {topic: a}\nmirror:\n", "t.yaml", {});
  EXPECT_TRUE(config.mirror.enabled);
  EXPECT_EQ(config.collector.topics, std::vector<std::string>{"a"});
  EXPECT_FALSE(parse_config("store: {partition_by: Week}", "t.yaml", {}).mirror.enabled);
}

TEST(CollectorConfig, NamesWhatIsWrong) {
  for (const auto& [text, words] : std::vector<std::pair<std::string, std::string>>{
           {"mirror:", "store.postgres: missing"},
           {"store: {partition_by: year}", "expected day, week or month"},
           {"collector: {topics: ['a b']}", "collector.topics: expected up to 249"},
           {"mirror: {target: orders}", "mirror.target: expected schema.table"},
           {"mirror: {target: 'm.{tabel}'}", "mirror.target: expected schema.table"},
           {"mirror: {target: trail.events}", "that schema is reserved"},
           {"mirror: {audit_suffix: ''}", "mirror.audit_suffix: expected up to 30"},
           {"mirror: {tables: []}", "leave the key out to mirror all"},
           {"mirror: {tables: [{tabel: a}]}", "mirror.tables.tabel: unknown key"},
           {"mirror: {tables: [{target: a.b, audit_table: a.b}]}", "must be different"}}) {
    EXPECT_NE(refusal(text).find(words), std::string::npos) << refusal(text);
  }
}

}  // namespace
}  // namespace tupletrail
