#include <fnmatch.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "base/exit.hpp"
#include "cli/config.hpp"
#include "cli/status/noise_count.hpp"
#include "forward/rules/router.hpp"

namespace tupletrail::rules {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Rules parsed(const std::string& list) {
  return parse_config("rules: [" + list + "]", "t.yaml", {}).rules;
}

event::Row update() {
  event::Row row;
  row.txid = 1;
  row.op = "update";
  row.schema = "public";
  row.table = "orders";
  row.old_values = R"({"id":1,"se\"en":1,"status":"a"})";
  row.new_values = R"({"id":1,"se\"en":2,"status":"b"})";
  row.origin = R"({"login":"app","role":"clerk","context":{"actor":"x"},"application":"b\u00e9-1",)"
               R"("statement":"UPDATE orders SET a = $1 WHERE id = $2"})";
  return row;
}

bool holds(const std::string& conditions, const event::Row& row = update(),
           const std::string& action = "drop") {
  OriginReader origins;
  return Judge(parsed("{name: r, action: " + action + ", match: {" + conditions + "}}"))
      .first_match(row, origins)
      .has_value();
}

TEST(Rules, MatchOnEveryField) {
  for (const char* conditions :
       {"", "schema: pub*", "table: [a, orders]", "table: '*.ord*'", "op: UPDATE", "login: app",
        "role: '*'", "actor: ''", "application: bé-*", "changed: 'se\"en'", "changed_only: ['s*']",
        "statement_kind: Update",
        "statement: \"update orders /* x */ set a = 'b' where id in (7);\""}) {
    EXPECT_TRUE(holds(conditions)) << conditions;
  }
  for (const char* conditions :
       {"schema: pub", "table: Orders", "table: pub*", "op: insert", "login: clerk", "role: app",
        "actor: '*'", "application: ''", "changed: id", "changed_only: status",
        "statement_kind: other", "statement: UPDATE orders SET a = 1",
        "fingerprint: 0123456789ABCDEF", "table: orders, login: other"}) {
    EXPECT_FALSE(holds(conditions)) << conditions;
  }
}

TEST(Rules, CountAMaskedColumnAsChangedAndOnlyUpdatesAsChanges) {
  event::Row row = update();
  row.notes = R"({"masked":["id"]})";
  EXPECT_TRUE(holds("changed: id", row));
  EXPECT_FALSE(holds("changed_only: 's*'", row));
  row.op = "insert";
  EXPECT_FALSE(holds("changed: '*'", row));
  EXPECT_FALSE(holds("changed_only: '*'", row));
}

TEST(Rules, NeverDropASchemaEvent) {
  event::Row row = update();
  row.op = "schema";
  EXPECT_FALSE(holds("", row));
  EXPECT_FALSE(holds("op: 's*'", row));
  EXPECT_TRUE(holds("op: schema", row, "route, topic: t"));
}

TEST(Rules, NeverDropOrRouteAdminAndEraseEvents) {
  event::Row row = update();
  for (const char* op : {"admin", "erase"}) {
    row.op = op;
    EXPECT_FALSE(holds("", row));
    EXPECT_FALSE(holds("op: '*'", row));
    EXPECT_FALSE(holds("", row, "route, topic: t"));
    EXPECT_ANY_THROW(holds(std::string("op: ") + op, row, "route, topic: t"));
  }
}

TEST(Rules, MatchTagsByTheirText) {
  event::Row row = update();
  EXPECT_FALSE(holds("tags: {t: '*'}", row));
  row.notes = R"({"tupletrail":2,"tags":{"t":42,"region":"eu-1","none":null}})";
  for (const char* tags : {"t: 42", "t: [7, '42']", "t: 42, region: eu-*", "none: ''", "x: ''"}) {
    EXPECT_TRUE(holds(std::string("tags: {") + tags + "}", row)) << tags;
  }
  for (const char* tags : {"t: 4", "t: 42, region: us", "none: '*'", "none: 'null'", "t: ''"}) {
    EXPECT_FALSE(holds(std::string("tags: {") + tags + "}", row)) << tags;
  }
}

TEST(Rules, DropAMoveOnlyIfBothOwnersMatch) {
  event::Row row = update();
  row.notes = R"({"tupletrail":2,"tags":{"t":1,"u":1},"old_tags":{"t":2,"u":2}})";
  EXPECT_TRUE(holds("tags: {t: 1}", row, "keep"));
  EXPECT_TRUE(holds("tags: {t: 2}", row, "keep"));
  EXPECT_FALSE(holds("tags: {t: 1, u: 2}", row, "keep"));
  EXPECT_FALSE(holds("tags: {t: 1}", row));
  EXPECT_FALSE(holds("tags: {t: 2}", row));
  EXPECT_TRUE(holds("tags: {t: [1, 2]}", row));
}

TEST(Rules, CountAPartlyMaskedColumnAsChanged) {
  event::Row row = update();
  row.notes = R"({"tupletrail":2,"masked_json":["id"]})";
  EXPECT_FALSE(holds("changed_only: 's*'", row));
}

TEST(Rules, RefuseWhateverCouldBeASlip) {
  const auto with = [](const std::string& match) {
    return "{name: r, action: drop, match: {" + match + "}}";
  };
  for (const auto& [list, message] : std::vector<std::pair<std::string, std::string>>{
           {with("aplication: a"),
            R"(rules.match.aplication: unknown key; did you mean "application")"},
           {with("table: []"), "expected at least one value"},
           {with("table: "), "found nothing"},
           {with("op: upsert"), "one or more of insert, update"},
           {with("op: schema"), "schema events are never dropped"},
           {with("op: admin"), "admin events are never dropped"},
           {with("tags: {}"), "expected tags and their values"},
           {with("tags: {t: []}"), "expected at least one value"},
           {with("tags: {t: }"), "found nothing"},
           {with("tags: {'t=1': a}"), "without ="},
           {with("tag: {t: 1}"), R"(did you mean "tags")"},
           {with("fingerprint: abc"), "16 hex digits"},
           {with("statement: UPDAT t SET a = 1"), "has no fingerprint: syntax error"},
           {with("statement: SELECT 1; SELECT 2"), "expected one statement"},
           {with("") + "," + with(""), R"(is named "r" too)"},
           {"{name: r, action: drop, match: }", "or {} to match every event"},
           {"{name: r, action: drop}", R"(has no "match")"},
           {"{name: r, action: drop, match: {}, table: t}", R"(belongs under "match")"},
           {"{name: r, action: route, match: {}}", R"(needs a "topic")"},
           {"{name: r, action: keep, match: {}, topic: t}", "only action route"},
           {"{name: r, action: route, match: {}, topic: tupletrail.position.a}", "position"}}) {
    EXPECT_THAT([&text = list] { parsed(text); },
                testing::ThrowsMessage<UsageError>(HasSubstr(message)));
  }
}

std::string word(std::mt19937& random, std::string_view letters, std::size_t longest) {
  std::string text(1 + random() % longest, ' ');
  std::ranges::generate(text, [&] { return letters[random() % letters.size()]; });
  return text;
}

TEST(Rules, AgreeWithTryingEachInTurn) {
  std::mt19937 random(7);
  const auto allows = [](const Patterns& patterns, const std::string& value) {
    return patterns.empty() || fnmatch(patterns[0].c_str(), value.c_str(), 0) == 0;
  };
  for (int round = 0; round < 100; ++round) {
    Rules rules(1 + random() % 80);
    for (Rule& rule : rules) {
      rule.match.table = {word(random, "ab*", 5)};
      rule.match.login = Patterns(random() % 2, word(random, "ab*", 4));
      rule.match.changed = Patterns(random() % 2, word(random, "ab*", 3));
    }
    Judge judge(rules);
    OriginReader origins;
    for (int event = 0; event < 100; ++event) {
      const std::string table = word(random, "ab", 5);
      const std::string login = word(random, "ab", 3);
      const std::string column = word(random, "ab", 2);
      const std::string origin = R"({"login":")" + login + R"("})";
      const std::string before = R"({")" + column + R"(":1})";
      const std::string after = R"({")" + column + R"(":2})";
      event::Row row = update();
      std::tie(row.table, row.origin, row.old_values, row.new_values) =
          std::tie(table, origin, before, after);
      const auto first = std::ranges::find_if(rules, [&](const Rule& rule) {
        return allows(rule.match.table, table) && allows(rule.match.login, login) &&
               allows(rule.match.changed, column);
      });
      ASSERT_EQ(judge.first_match(row, origins).value_or(rules.size()), first - rules.begin());
    }
  }
}

TEST(Router, TakesUpNewRulesBetweenTransactions) {
  RuleBook book(parsed("{name: r, action: route, topic: '{source}.{table}', match: {}}"));
  Router router(book, "audit", "shop");
  OriginReader origins;
  event::Row row = update();
  EXPECT_EQ(router.route(row, origins).topic->name, "shop.orders");
  book.replace(parsed("{name: r, action: drop, match: {op: update}}"));
  EXPECT_EQ(router.route(row, origins).topic->name, "shop.orders");
  ++row.txid;
  EXPECT_EQ(router.route(row, origins).topic, nullptr);
  EXPECT_EQ(router.route(row, origins).counter, book.current().counters.at(0));
  row.op = "insert";
  EXPECT_EQ(router.route(row, origins).topic->name, "audit");
}

TEST(Router, ListsTheTopicsThatATableCanReach) {
  const Rules rules = parsed(
      "{name: a, action: route, topic: 'a.{table}', match: {table: orders}},"
      "{name: b, action: route, topic: b, match: {table: notes}}");
  const auto named = [](const char* name) { return testing::Field(&TopicName::name, name); };
  EXPECT_THAT(possible_topics(rules, "t", "s", "public", "orders"),
              ElementsAre(named("a.orders"), named("t")));
  EXPECT_THAT(possible_topics(rules, "{table}", "s", "", ""), ElementsAre(named("b")));
}

TEST(Statements, HaveAKindEvenIfTheyDoNotParse) {
  EXPECT_EQ(describe_statement("WITH d AS (DELETE FROM t RETURNING *) INSERT INTO u TABLE d").kind,
            "insert");
  EXPECT_EQ(describe_statement("(SELECT f())").kind, "select");
  EXPECT_EQ(
      describe_statement("ALTER TABLE t ADD FOREIGN KEY (a) REFERENCES u ON DELETE CASCADE").kind,
      "other");
  const Statement cut = describe_statement("update t SET a = $1 WHERE id IN ($2,");
  EXPECT_EQ(cut.kind, "update");
  EXPECT_EQ(cut.fingerprint, "");
  EXPECT_EQ(describe_statement("SELECT " + std::string(4000, '(')).fingerprint, "");
}

TEST(Statements, KeepTheirFingerprintWhateverTheLiterals) {
  EXPECT_EQ(example_fingerprint("DELETE FROM t WHERE at < now() - interval '1 day' AND n = -1"),
            example_fingerprint("delete from t where at < now() - interval '2 h' and n = $1"));
  // Rules name fingerprints, so another libpg_query must not change them unnoticed.
  EXPECT_EQ(example_fingerprint("SELECT 1"), "50fde20626009aba");
}

TEST(Origins, AddTheFingerprintOnlyToAStatement) {
  OriginReader origins;
  EXPECT_EQ(origins.with_fingerprint(R"({"statement":"SELECT $1"})"),
            R"({"statement":"SELECT $1","fingerprint":"50fde20626009aba"})");
  for (const char* json :
       {R"({"statement":"?"})", R"({"context":{"statement":"SELECT $1"}})", ""}) {
    EXPECT_EQ(origins.with_fingerprint(json), json);
  }
}

TEST(Memo, ForgetsWhenItIsFull) {
  Memo<int> memo(1000);
  int computed = 0;
  const auto get = [&](const std::string& text) {
    return memo.get(text, [&] { return ++computed; });
  };
  EXPECT_THAT((std::vector{get("a"), get(std::string(1000, 'b')), get("a"), get("c"), get("a")}),
              ElementsAre(1, 2, 1, 3, 4));
}

TEST(Sources, KeepTheLargeAmongCountlessSmallOnes) {
  Sources sources;
  sources.at("large").tally.events = 5;
  for (int index = 0; index < 50'000; ++index) {
    ++sources.at(std::to_string(index)).tally.events;
  }
  EXPECT_EQ(sources.largest(1).at(0).name, "large");
  EXPECT_LE(sources.largest(50'000).size(), 20'000);
}

}  // namespace
}  // namespace tupletrail::rules
