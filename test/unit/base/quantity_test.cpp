#include "base/quantity.hpp"

#include <gtest/gtest.h>

namespace tupletrail {
namespace {

using namespace std::chrono_literals;

TEST(Duration, ReadsAsPeopleTypeIt) {
  for (const char* text : {"7d", "7 days", " 7 Days ", "7D", "1 week", "168h", "6d 24h"}) {
    EXPECT_EQ(parse_duration(text), 168h) << text;
  }
  for (const char* text : {"1.5h", "1h30m", "1 hour, 30 minutes", "90 min", "5400000ms"}) {
    EXPECT_EQ(parse_duration(text), 90min) << text;
  }
}

TEST(Duration, RefusesWhatIsAmbiguousOrAbsurd) {
  for (const char* text : {"", "60", "m", "-1s", "1,5h", "1h 30", "1m 1h", "1s 1s", "1 month",
                           "1e3s", "1.2.3s", "inf s", "99999999999999999999d"}) {
    EXPECT_EQ(parse_duration(text), std::nullopt) << text;
  }
}

TEST(Size, ReadsAsPeopleTypeIt) {
  for (const char* text : {"1GB", "1 gb", "1GiB", "1g", "1024 MB", "1073741824 bytes"}) {
    EXPECT_EQ(parse_size(text), 1 << 30) << text;
  }
  EXPECT_EQ(parse_size("1.5kB"), 1536);
  EXPECT_EQ(parse_size("1,000 MB"), std::nullopt);
  EXPECT_EQ(parse_size("99999999 TB"), std::nullopt);
}

TEST(Integer, IsDecimalAndWhole) {
  EXPECT_EQ(parse_integer(" +010 "), 10);
  for (const char* text : {"", "1.5", "1,000", "0x10", "6 partitions", "+-1"}) {
    EXPECT_EQ(parse_integer(text), std::nullopt) << text;
  }
}

TEST(Format, RoundsToWhatPeopleRead) {
  EXPECT_EQ(format_duration(59.6s), "1m 0s");
  EXPECT_EQ(format_duration(50h + 5min), "2d 2h");
  EXPECT_EQ(format_size(1023), "1023 bytes");
  EXPECT_EQ(format_size(3 << 19), "1.5 MB");
}

}  // namespace
}  // namespace tupletrail
