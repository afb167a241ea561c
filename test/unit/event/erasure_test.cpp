#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "event/digest.hpp"
#include "event/erasure/blank.hpp"
#include "event/erasure/eraser.hpp"
#include "event/erasure/key_follower.hpp"

namespace tupletrail::event {
namespace {

constexpr std::string_view kSaltedUpdate =
    R"({"v":1,"at":"2026-01-01T00:00:00Z","source":"s","table_id":5,"op":"update",)"
    R"("key":{"id":7},"old":{"a":"x\"y","b/c":[1.0],"m":"***"},"new":{"a":null,"b/c":{},"m":"***"},)"
    R"("tupletrail":2,"tags":{"t":7},"actor":"ann","client":"::1","context":{"k":1},)"
    R"("salt":"00112233445566778899aabbccddeeff","late_salt":true})";

crypto::Hash digest_of(std::string_view event) {
  Digester digester;
  digester.read(event);
  return digester.digest();
}

TEST(Blanking, KeepsTheDigestInAnyOrder) {
  const std::vector<Scope> scopes{
      Scope::parse(R"({"actor":"ann"})"), Scope::parse(R"({"tables":{"5":{}}})"),
      Scope::parse(R"({"tables":{"5":{"columns":["a"]}}})"),
      Scope::parse(R"({"tables":{"5":{"columns":["id"],"tags":["t"]}}})")};
  std::mt19937 chance(1);
  for (int round = 0; round < 200; ++round) {
    std::string event(kSaltedUpdate);
    for (int step = 0; step < 4; ++step) {
      const Scope& scope = scopes.at(chance() % scopes.size());
      event = blanked(event, scope, std::to_string(step)).value_or(event);
      ASSERT_EQ(digest_of(event), digest_of(kSaltedUpdate)) << event;
      ASSERT_EQ(event.find("0011223344"), std::string::npos);
      ASSERT_TRUE(event.ends_with(kLateSaltEnding));
      ASSERT_FALSE(blanked(event, scope, "again"));
    }
  }
}

TEST(Blanking, SetsAServicesOwnFieldsAside) {
  EXPECT_EQ(
      blanked(R"({"op":"admin","key":{"id":1},"new":{"id":1,"a":2},"tags":{"x":1},"erased":0})",
              Scope::parse(R"({"tables":{"*":{}}})"), "e"),
      R"({"op":"own_admin","key":{"id":1},"new":{"id":1,"a":"***"},"own_tags":{"x":1},"own_erased":0,)"
      R"("tupletrail":2,"erased":["a"],"erased_by":["e"]})");
}

TEST(Scopes, CompareValuesAsJsonbPrintsThem) {
  EXPECT_EQ(value_text(R"({"bb":[1e2,"\u00e9"],"c":null})"), R"({"c": null, "bb": [100, "é"]})");
  EXPECT_EQ(value_text("null"), std::nullopt);
  for (const char* bad : {"[]", R"({"tables":[]})", R"({"since":"soon"})", R"({"actor":1})",
                          R"({"tables":{"1":{"rows":[{"names":[["a","b"]],"values":["1"]}]}}})"}) {
    EXPECT_THROW(Scope::parse(bad), InvalidScope) << bad;
  }
}

TEST(Erasures, ReachNeitherLaterEventsNorOtherSources) {
  const auto at = [](const char* day) {
    Eraser eraser;
    eraser.add(Erasure::parse(fmt::format(R"({{"id":"01a2aca4-a17b-71c8-8000-00000000002a",
        "source":"s","at":"{}T00:00:00Z","op":"erase","tupletrail":2,
        "new":{{"scope":{{"actor":"ann","until":"2999-01-01T00:00:00Z"}}}}}})",
                                          day))
                   .value());
    return eraser;
  };
  EXPECT_TRUE(at("2026-01-02").apply("s", kSaltedUpdate).text);
  EXPECT_FALSE(at("2026-01-02").apply("other", kSaltedUpdate).text);
  EXPECT_FALSE(at("2026-01-01").apply("s", kSaltedUpdate).text);
}

// Rows take and give up a few keys at random. Whoever has key 0 at the end is erased.
TEST(KeyFollower, FindsAllOfARowAndNothingOfOthers) {
  for (unsigned seed = 0; seed < 500; ++seed) {
    std::mt19937 chance(seed);
    std::map<unsigned, int> rows;
    std::vector<std::pair<std::string, int>> events;
    const auto note = [&](const char* op, unsigned key, const std::string& more, int row) {
      events.emplace_back(fmt::format(R"({{"at":"2026-01-01T00:00:{:02}Z","table_id":5,"op":"{}",)"
                                      R"("key":{{"id":{}}}{}}})",
                                      events.size(), op, key, more),
                          row);
    };
    const auto move = [&](unsigned key, unsigned other) {
      rows[other] = rows.extract(key).mapped();
      note("update", other, fmt::format(R"(,"old_key":{{"id":{}}})", key), rows[other]);
    };
    for (int step = 0; step < 40; ++step) {
      const unsigned key = 1 + chance() % 4;
      const unsigned other = 1 + chance() % 4;
      if (!rows.contains(key)) {
        note("insert", key, "", rows[key] = step);
      } else if (!rows.contains(other)) {
        move(key, other);
      } else if (chance() % 2 == 0) {
        note("update", key, "", rows[key]);
      } else {
        note("delete", key, "", rows.extract(key).mapped());
      }
    }
    if (rows.empty()) {
      continue;
    }
    move(rows.begin()->first, 0);
    std::ranges::shuffle(events, chance);

    Scope scope = Scope::parse(R"({"tables":{"5":{"rows":[{"names":[["id"]],"values":["0"]}]}}})");
    KeyFollower follower(scope);
    do {
      for (const auto& [text, row] : events) {
        follower.see(Outline(text));
      }
    } while (follower.widen());
    for (const auto& [text, row] : events) {
      ASSERT_EQ(scope.covers(Outline(text)), row == rows.at(0)) << seed << text << scope.followed();
    }
  }
}

}  // namespace
}  // namespace tupletrail::event
