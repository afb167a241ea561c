#include "text/json_string.hpp"

#include <gtest/gtest.h>

#include <random>
#include <string>

namespace tupletrail::pure {
namespace {

std::string escaped(std::string_view text) {
  std::string out(text.size() * kMaxEscapeGrowth, '\0');
  out.resize(write_escaped(out.data(), text) - out.data());
  return out;
}

TEST(JsonString, EscapesWhatJsonRequiresAndNothingElse) {
  EXPECT_EQ(escaped("a\"b\\c\b\f\n\r\t\x01\x1f \x7f/é"), R"(a\"b\\c\b\f\n\r\t\u0001\u001f )"
                                                         "\x7f/é");
}

TEST(JsonString, EightBytesAtOnceAgreesWithOneAtATime) {
  std::mt19937 random(1);
  for (int round = 0; round < 20000; ++round) {
    std::string text(random() % 40, 'x');
    std::string expected;
    for (char& byte : text) {
      if (random() % 8 == 0) byte = static_cast<char>(random());
      expected += escaped({&byte, 1});
    }
    ASSERT_EQ(escaped(text), expected);
  }
}

TEST(JsonString, WritesUuids) {
  std::string out(kUuidLength, '\0');
  write_uuid(out.data(), {"\x00\x11\x22\x33\x44\x55\x66\x77\x88\x99\xaa\xbb\xcc\xdd\xee\xff", 16});
  EXPECT_EQ(out, "00112233-4455-6677-8899-aabbccddeeff");
}

}  // namespace
}  // namespace tupletrail::pure
