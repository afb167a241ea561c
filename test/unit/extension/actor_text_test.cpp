#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "text/json_member.hpp"
#include "text/sql_comment.hpp"

namespace tupletrail::pure {
namespace {

// The buffer is no larger than promised, so that a sanitizer sees any overrun.
std::string decoded_by(std::optional<size_t> (*decode)(char*, std::string_view),
                       std::string_view spelled) {
  std::vector<char> out(spelled.size());
  const std::optional<size_t> length = decode(out.data(), spelled);
  return length ? std::string(out.begin(), out.begin() + std::ptrdiff_t(*length)) : "none";
}

std::string claim(std::string_view json, std::string_view pointer) {
  return decoded_by(decode_json_scalar, json_member(json, pointer));
}

TEST(SqlComment, DecodesValues) {
  EXPECT_EQ(decoded_by(decode_comment_value, R"(a%20%c3%A9\'+\)"), R"(a é'+\)");
  for (const char* bad : {"%", "%4", "%4g", "%-1", "%%40"}) {
    EXPECT_EQ(decoded_by(decode_comment_value, bad), "none") << bad;
  }
}

TEST(SqlComment, MatchesWholeKeysOutsideValues) {
  EXPECT_EQ(own_comment_value("x /* au='1' , u='2',ub='3' */", "u", false), "2");
  EXPECT_EQ(own_comment_value(R"(x /*a='\',u=\'1'*/)", "u", false), "");
}

TEST(SqlComment, NoMixOfTokensForgesOrHidesOne) {
  const std::vector<std::string> decoys = {"'/*u=''x''*/;'",    R"(E'\'/*u=\'x\'*/;')",
                                           "$$/*u='x'*/;$$",    "$a$ $$ /*u='x'*/;$a$",
                                           R"("/*u='x'*/;")",   "--/*u='x'*/;\n1",
                                           "/*/*u='x'*/;'*/ 1", R"('\')",
                                           "E''\n'\\'/*;'",     "a$b$"};
  std::mt19937 random(5);
  for (int round = 0; round < 5000; ++round) {
    std::string sql;
    for (int token = 0; token < 6; ++token) sql += ", " + decoys[random() % decoys.size()];
    for (const auto read : {own_comment_value, shared_comment_value}) {
      ASSERT_EQ(read(sql, "u", false), "") << sql;
      ASSERT_EQ(read(sql + "/*u='real'*/;", "u", false), "real") << sql;
    }
  }
}

TEST(JsonMember, FindsStringsAndNumbers) {
  EXPECT_EQ(claim(R"( {"a": ["}", {"b": 1}], "\u0062": -1.5e3} )", "/b"), "-1.5e3");
  EXPECT_EQ(claim(R"({"a": 1, "a": {"/~": "\"\u00e9\u20ac\ud83d\ude00"}})", "/a/~1~0"), "\"é€😀");
  for (const char* none : {R"({"a": true})", R"({"a": 1} x)", R"({"a": "\x"})", R"({"a": 1,})",
                           R"({"a": "\udc00\udc00"})", "{}", ""}) {
    EXPECT_EQ(claim(none, "/a"), "none") << none;
  }
}

TEST(JsonMember, NoCutOrDamagedTextGivesMoreThanItHolds) {
  const std::string json = R"({"b": [{"a": "\\"}, 2], "a": "x\ud83d\ude00\n", "c": null})";
  std::mt19937 random(7);
  for (size_t length = 0; length < json.size(); ++length) {
    ASSERT_EQ(claim(json.substr(0, length), "/a"), "none") << length;
  }
  for (int round = 0; round < 20000; ++round) {
    std::string damaged = json;
    for (int hit = 0; hit < 3; ++hit)
      damaged[random() % json.size()] = json[random() % json.size()];
    ASSERT_LT(claim(damaged, "/a").size(), json.size()) << damaged;
  }
}

}  // namespace
}  // namespace tupletrail::pure
