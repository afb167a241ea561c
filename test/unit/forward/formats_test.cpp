#include <gmock/gmock.h>

#include "clients/postgres/hosts.hpp"
#include "event/topic.hpp"
#include "event/wire.hpp"
#include "forward/batch.hpp"
#include "forward/position.hpp"
#include "messages.hpp"
#include "source/preflight.hpp"

namespace tupletrail::forward {
namespace {

using messages::big_endian;
using messages::kTables;

template <typename Message>
Message parse(const std::string& data) {
  return std::get<Message>(source::parse_message(data, kTables));
}

TEST(Pgoutput, ReadsTransactionBoundariesAndKeepalives) {
  const auto begin = parse<source::Begin>(messages::begin(0x1'0000'0020, 3'000'000));
  EXPECT_EQ(begin.commit.lsn, 0x1'0000'0020);
  EXPECT_EQ(time_text(begin.commit.time).view(), "2000-01-01T00:00:03.000000Z");
  EXPECT_EQ(begin.age, std::chrono::seconds(2));
  EXPECT_EQ(parse<source::Commit>(messages::commit(32, 80)).end, 80);
  EXPECT_EQ(parse<source::Keepalive>(messages::keepalive(99)).lsn, 99);
}

TEST(Pgoutput, ReadsAnOutboxRow) {
  const std::string data = messages::insert(kTables.outbox, messages::outbox_values());
  const auto row = parse<event::Row>(data);
  EXPECT_EQ(row.seq, 42);
  EXPECT_EQ(row.txid, 731);
  EXPECT_EQ(row.op, "update");
  EXPECT_EQ(row.table, "orders");
  EXPECT_EQ(row.old_key, "");
  EXPECT_EQ(row.origin, R"({"login":"app"})");
}

TEST(Pgoutput, KnowsTablesByOid) {
  const messages::Values values{"shop", big_endian(77)};
  EXPECT_EQ(parse<source::Heartbeat>(messages::insert(kTables.heartbeats, values)).nonce, 77);
  EXPECT_NO_THROW(parse<source::Ignored>(messages::insert(1, values)));
}

TEST(Pgoutput, RefusesAnOutboxWithOtherColumns) {
  EXPECT_NO_THROW(
      parse<source::TableDescribed>(messages::relation(kTables.outbox, event::kColumns)));
  auto swapped = event::kColumns;
  std::swap(swapped[10], swapped[11]);
  EXPECT_THROW(source::parse_message(messages::relation(kTables.outbox, swapped), kTables),
               MalformedData);
  EXPECT_NO_THROW(parse<source::TableDescribed>(messages::relation(1, swapped)));
}

TEST(Pgoutput, RefusesARowCutShortAnywhere) {
  const std::string data = messages::insert(kTables.outbox, messages::outbox_values());
  for (std::size_t size = 0; size < data.size(); ++size) {
    EXPECT_THROW(source::parse_message(data.substr(0, size), kTables), MalformedData) << size;
  }
}

TEST(Pgoutput, RefusesValuesThatNoEventHas) {
  for (const auto& [column, value] : {std::pair(0, "short"), {5, "x"}, {8, "[1]"}}) {
    messages::Values values = messages::outbox_values();
    values[column] = value;
    EXPECT_THROW(source::parse_message(messages::insert(kTables.outbox, values), kTables),
                 MalformedData);
  }
}

TEST(Pgoutput, WritesAStatusUpdate) {
  EXPECT_EQ(source::status_message(300, from_postgres_time(7), true),
            'r' + big_endian(300) + big_endian(300) + big_endian(300) + big_endian(7) + '\1');
}

TEST(Position, KeepsItsStoredFormat) {
  const std::string text =
      R"({"v":1,"system_id":"18446744073709551615","timeline":2,"generation":5,)"
      R"("publication":"1.2","refilling":false,"refill_lsn":"0/10","lsn":"16/B374D848",)"
      R"("commit_lsn":"16/B374D800","commit_time_us":9,"events":3,"watermark":40,"last_seq":42,)"
      R"("last_at_us":8})";
  const Position position = parse_position(text).value();
  EXPECT_EQ(position.lsn, 0x16B374D848);
  EXPECT_EQ(position.events, 3);
  EXPECT_EQ(position_text(position), text);

  const std::string longer =
      text.substr(0, text.size() - 1) +
      R"(,"refill_seq":4,"refill_end_lsn":"0/20","server":"5.6","process":8,)"
      R"("complete_to_us":6,"written_at_us":7,"problem":"source","error":"e"})";
  EXPECT_EQ(position_text(parse_position(longer).value()), longer);
}

TEST(Position, TellsRubbishFromALaterFormat) {
  for (const char* text : {"", "null", "{}", R"({"v":1})", R"({"v":"1"})", "\xff"}) {
    EXPECT_EQ(parse_position(text), std::nullopt) << text;
  }
  EXPECT_THROW(parse_position(R"({"v":2})"), std::runtime_error);
}

TEST(Preflight, KnowsWhenTheForwarderWouldBeASynchronousStandby) {
  for (const char* setting :
       {"*", "ANY 1 (*)", "a, TupleTrail", R"(2 (a,"tupletrail"))", "\"*\""}) {
    EXPECT_TRUE(source::names_standby(setting, "tupletrail")) << setting;
  }
  for (const char* setting : {"", "FIRST 1 (a, b)", "tupletrail2", R"("a,tupletrail")"}) {
    EXPECT_FALSE(source::names_standby(setting, "tupletrail")) << setting;
  }
}

TEST(Hosts, EachGetsAConnectionStringOfItsOwn) {
  EXPECT_THAT(postgres::listed_hosts("host=a dbname=shop"), testing::IsEmpty());
  const auto hosts = postgres::listed_hosts(R"(host=a,b port=1 password='\'\\ x')");
  ASSERT_EQ(hosts.size(), 2);
  EXPECT_EQ(hosts[1].name, "b:1");
  EXPECT_EQ(hosts[1].conninfo,
            R"(host='b' password='\'\\ x' port='1' target_session_attrs='any' )");
  EXPECT_EQ(postgres::listed_hosts("postgresql://a:1,b:2/shop").at(1).name, "b:2");
}

TEST(SpareTopic, StillFitsItsTemplate) {
  for (const char* pattern : {"{source}.{schema}.{table}", "{table}.x_y", "a_{schema}.b"}) {
    const event::TopicTemplate topics(pattern, "my_shop");
    EXPECT_TRUE(topics.matches(topics.spare("auth_user", "roles"))) << pattern;
    EXPECT_NE(topics.spare("auth_user", "roles"), topics.expand("auth_user", "roles")) << pattern;
  }
}

TEST(Batch, RecordsStayInPlaceAsItGrows) {
  Batch batch;
  const auto value = [](std::size_t index) {
    return std::string(index % 100 == 99 ? 300'000 : index, static_cast<char>('a' + index % 26));
  };
  for (int round = 0; round < 2; ++round) {
    batch.clear();
    for (std::size_t index = 0; index < 1000; ++index) {
      batch.add({"topic", std::to_string(index), value(index)});
    }
    ASSERT_EQ(batch.records().size(), 1000);
    for (std::size_t index = 0; index < 1000; ++index) {
      ASSERT_EQ(batch.records()[index].key, std::to_string(index));
      ASSERT_EQ(batch.records()[index].value, value(index));
    }
  }
}

}  // namespace
}  // namespace tupletrail::forward
