#include <gmock/gmock.h>

#include <array>
#include <limits>
#include <nlohmann/json.hpp>
#include <random>

#include "event/encoder.hpp"
#include "event/id.hpp"
#include "event/joiner.hpp"
#include "event/refill.hpp"
#include "event/topic.hpp"

namespace tupletrail::event {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;

constexpr Timestamp kAt = std::chrono::sys_days(2026y / 12 / 25) + 10h + 123456us;
constexpr std::size_t kNoLimit = std::numeric_limits<std::size_t>::max();

struct Record {
  std::string key;
  std::string value;
};

Row bare_row() {
  Row row;
  row.seq = 42;
  row.at = kAt;
  row.txid = 7731;
  row.tx_at = kAt - 3456us;
  row.table_id = 81723645;
  row.op = "update";
  row.schema = "public";
  row.table = "orders";
  return row;
}

std::vector<Record> encode(const Row& row, std::size_t limit = kNoLimit,
                           std::optional<Timestamp> committed_at = std::nullopt) {
  std::vector<Record> records;
  Encoder("shop").encode(row, committed_at, limit, [&](auto key, auto value) {
    records.push_back({std::string(key), std::string(value)});
  });
  return records;
}

std::vector<std::string> join(const std::vector<Record>& records) {
  Joiner joiner;
  std::vector<std::string> events;
  for (const Record& record : records) {
    if (const auto event = joiner.add(record.value)) {
      events.emplace_back(*event);
    }
  }
  return events;
}

std::string awkward_text(std::mt19937& random, std::size_t letters) {
  constexpr std::array kLetters{"a", "\"", "\\", "\n", "é", "€", "😀", ",", "}", "[", "\x01"};
  std::string text;
  while (letters-- > 0) {
    text += kLetters.at(random() % kLetters.size());
  }
  return text;
}

TEST(Encoder, WritesEveryField) {
  Row row = bare_row();
  row.key = R"({"id":42})";
  row.old_key = R"({"id":41})";
  row.old_values = R"({"id":41,"n":1e999999})";
  row.new_values = R"({"id":42,"n":null})";
  row.notes = R"({"masked":["card"]})";
  row.origin = R"({"login":"app","context":{"ticket":"T-7"}})";
  const Record record = encode(row, kNoLimit, kAt + 1545us).at(0);
  EXPECT_EQ(record.key, R"({"schema":"public","table":"orders","key":{"id":42}})");
  EXPECT_EQ(record.value,
            R"({"v":1,"id":"01a2aca4-a17b-71c8-8000-00000000002a","source":"shop","seq":42,)"
            R"("at":"2026-12-25T10:00:00.123456Z","txid":7731,)"
            R"("tx_at":"2026-12-25T10:00:00.120000Z","committed_at":"2026-12-25T10:00:00.125001Z",)"
            R"("schema":"public","table":"orders","table_id":81723645,"op":"update",)"
            R"("key":{"id":42},"old_key":{"id":41},"old":{"id":41,"n":1e999999},)"
            R"("new":{"id":42,"n":null},"masked":["card"],"login":"app",)"
            R"("context":{"ticket":"T-7"}})");
}

TEST(Encoder, LeavesOutFieldsWithoutAValue) {
  const Record record = encode(bare_row()).at(0);
  EXPECT_EQ(record.key, R"({"schema":"public","table":"orders","key":null})");
  EXPECT_THAT(record.value, testing::EndsWith(R"("op":"update"})"));
  EXPECT_FALSE(json::parse(record.value).contains("committed_at"));
}

TEST(Encoder, EscapesNames) {
  Row row = bare_row();
  row.table = "My \"odd\"\\\n té";
  const Record record = encode(row).at(0);
  EXPECT_EQ(json::parse(record.key)["table"], std::string(row.table));
  EXPECT_EQ(json::parse(record.value)["table"], std::string(row.table));
}

TEST(Parts, BeginOneByteAboveTheLimit) {
  Row row = bare_row();
  const std::string values = json{{"big", std::string(5000, 'x')}, {"small", 1}}.dump();
  row.new_values = values;
  const Record whole = encode(row).at(0);
  const std::size_t size = whole.key.size() + whole.value.size();
  EXPECT_EQ(encode(row, size).size(), 1);

  const std::vector<Record> records = encode(row, size - 1);
  const json head = json::parse(records.at(0).value);
  EXPECT_EQ(head["omitted"], json({"big"}));
  EXPECT_EQ(head["new"], json({{"small", 1}}));
  EXPECT_EQ(head["parts"], records.size() - 1);
  EXPECT_THROW(encode(row, 500), std::length_error);
}

TEST(Parts, CarryAHugeKeyOrStatement) {
  Row row = bare_row();
  const std::string key = json{{"id", std::string(9000, 'k')}}.dump();
  const std::string origin = json{{"login", "app"}, {"statement", std::string(9000, 's')}}.dump();
  row.key = key;
  row.origin = origin;
  const std::vector<Record> records = encode(row, 2000);
  const json head = json::parse(records.at(0).value);
  EXPECT_EQ(head["omitted_fields"], json({"key", "statement"}));
  EXPECT_EQ(head["login"], "app");
  EXPECT_TRUE(json::parse(records[0].key).contains("key_hash"));
  EXPECT_THAT(join(records), testing::ElementsAre(encode(row).at(0).value));
}

TEST(Parts, FitAreValidAndJoinToTheWholeEvent) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    json values = json::object();
    for (std::size_t column = random() % 8; column > 0; --column) {
      values[awkward_text(random, 4)] = {{"parts", 2},
                                         {"v", awkward_text(random, random() % 1500)}};
    }
    const std::string text = values.dump();
    Row row = bare_row();
    row.old_values = row.new_values = text;
    const std::size_t limit = 1100 + random() % 4000;
    const std::vector<Record> records = encode(row, limit);
    for (const Record& record : records) {
      ASSERT_LE(record.key.size() + record.value.size(), limit);
      ASSERT_EQ(record.key, records[0].key);
      ASSERT_TRUE(json::accept(record.value)) << record.value;
    }
    ASSERT_THAT(join(records), testing::ElementsAre(encode(row).at(0).value));
  }
}

TEST(Joiner, StartsOverAfterAnEventThatWasCutShort) {
  Row row = bare_row();
  const std::string values = R"({"n":1e999999,"v":")" + std::string(5000, 'x') + "\"}";
  row.new_values = values;
  const std::vector<Record> once = encode(row, 1500);
  std::vector<Record> records(once.begin() + 2, once.end());
  records.insert(records.end(), once.begin(), once.end() - 1);
  EXPECT_THAT(join(records), testing::IsEmpty());
  records.insert(records.end(), once.begin(), once.end());
  EXPECT_THAT(join(records), testing::ElementsAre(encode(row).at(0).value));
}

TEST(Joiner, PassesOtherRecordsOn) {
  for (const char* value : {"", "not JSON", R"({"parts":)", R"({"id":"x","parts":"many"})"}) {
    EXPECT_EQ(Joiner().add(value), value);
  }
}

TEST(Stamp, KeepsTheEndsOfItsRange) {
  EXPECT_EQ(time_text(from_postgres_time(INT64_MAX)).view(), "9999-12-31T23:59:59.999999Z");
  EXPECT_EQ(time_text(from_postgres_time(INT64_MIN)).view(), "1970-01-01T00:00:00.000000Z");
  EXPECT_EQ(id_text(Timestamp(999us), INT64_MAX).view(), "00000000-0000-73e7-bfff-ffffffffffff");
}

TEST(Refill, NamesTheWatermarkAndTheCause) {
  EXPECT_EQ(refill_value({kAt, 5, "failover", 40, true, 77, 2}, "shop", "main"),
            R"({"v":1,"id":"01a2aca4-a17b-71c8-8000-000000000005","source":"shop",)"
            R"("at":"2026-12-25T10:00:00.123456Z","op":"refill","forwarder":"main",)"
            R"("reason":"failover","watermark":40,"diverged":true,"system_id":"77","timeline":2})");
}

TEST(Topic, MakesAnyNameLegal) {
  const TopicTemplate topics("audit.{source}.{schema}.{table}", "shop");
  EXPECT_TRUE(topics.varies());
  EXPECT_EQ(topics.expand("My Schema", "café.{table}"), "audit.shop.My_Schema.caf___table_");
  EXPECT_FALSE(TopicTemplate("audit.{source}", "shop").varies());
}

TEST(Topic, MatchesOnlyWhatItCouldMake) {
  const TopicTemplate topics("audit.{schema}.{table}", "shop");
  EXPECT_TRUE(topics.matches("audit.public.order_items"));
  for (const char* other : {"audit.public", "audit.public.", "audit.a.b.c", "x.audit.a.b"}) {
    EXPECT_FALSE(topics.matches(other)) << other;
  }
  EXPECT_FALSE(TopicTemplate("tupletrail.{schema}.{source}.{table}", "shop")
                   .matches(position_topic("shop", "shop")));
}

}  // namespace
}  // namespace tupletrail::event
