#include "text/redact.hpp"

#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

namespace tupletrail::pure {
namespace {

std::string redacted(std::string_view sql) {
  return std::string(redact_statement(sql).view());
}

TEST(Redact, ReplacesEveryKindOfLiteral) {
  EXPECT_EQ(redacted(R"(f('a''b', E'c\'d', U&'e', B'01', x'ff', N'g', $$h$$, $t$ $$ $t$))"),
            "f($1, $2, $3, $4, $5, $6, $7, $8)");
  EXPECT_EQ(redacted("f(1, .5, 1.5e-3, 0xFF, 1_000, - 7, a-1, TRUE, null, date'2026')"),
            "f($1, $2, $3, $4, $5, $6, a-$7, $8, $9, date $10)");
}

TEST(Redact, KeepsNamesParametersAndSyntax) {
  EXPECT_EQ(redacted(R"(SET "it's ""5""" = $2, a$1$ = 3 WHERE t1.b IS NOT TRUE AND c IS NULL)"),
            R"(SET "it's ""5""" = $2, a$1$ = $3 WHERE t1.b IS NOT TRUE AND c IS NULL)");
}

TEST(Redact, RemovesComments) {
  EXPECT_EQ(redacted(" /* a /* b */ ' */ SELECT--c '\n\tx/**/y -- z"), "SELECT x y");
}

TEST(Redact, FollowsAStringAcrossLines) {
  EXPECT_EQ(redacted("SELECT E'a' -- it's\n 'b\\' secret ', 1"), "SELECT $1, $2");
}

TEST(Redact, ReadsBackslashesInTheWayThatIsWellFormed) {
  EXPECT_EQ(redacted(R"(SET a = 'C:\' WHERE b)"), "SET a = $1 WHERE b");
  EXPECT_EQ(redacted(R"(SET a = 'it\'s secret' WHERE b)"), "SET a = $1 WHERE b");
}

TEST(Redact, StopsWhereItCannotTell) {
  EXPECT_EQ(redacted(R"(SET a = 'x\', b = \'y' WHERE c)"), "SET a =");
  EXPECT_EQ(redacted("SET a = 'open secret"), "SET a =");
  EXPECT_EQ(redacted("SET a = $x$ secret $y$"), "SET a =");
}

TEST(Redact, CutsBetweenTokens) {
  std::string sql;
  while (sql.size() < 2 * kMaxStatementBytes) sql += "éé ";
  EXPECT_EQ(redacted(sql), sql.substr(0, kMaxStatementBytes / 5 * 5 - 1));
}

TEST(Redact, NoMixOfTokensLetsASecretThrough) {
  const std::vector<std::string> common = {"'secret'",
                                           "'''secret'",
                                           R"(E'\\\'secret')",
                                           "$$'secret$$",
                                           "$a$ $$secret$a$",
                                           "/*'/*\"*/secret*/",
                                           "--'secret\n",
                                           "\"'\"",
                                           "a$b$",
                                           "E''\n'\\'secret\\''",
                                           "'--secret'",
                                           "'/*secret'",
                                           "-4111.5e+4111",
                                           "$1"};
  const std::vector<std::string> by_setting = {R"('secret\')", R"('\'secret')"};
  std::mt19937 random(3);
  for (int round = 0; round < 20000; ++round) {
    std::string sql;
    for (int token = 0; token < 8; ++token) {
      const size_t pick = random() % (common.size() + 3);
      sql += (pick < common.size() ? common[pick] : by_setting[round % 2]) + ", ";
    }
    const std::string result = redacted(sql);
    ASSERT_EQ(result.find("secret"), std::string::npos) << sql;
    ASSERT_EQ(result.find("4111"), std::string::npos) << sql;
  }
}

}  // namespace
}  // namespace tupletrail::pure
