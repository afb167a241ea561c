#include "forward/formats/column_type.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

namespace tupletrail::formats {
namespace {

using Name = std::pair<std::string_view, Base>;

constexpr auto kNames = std::to_array<Name>({
    {"real", Base::kFloat},
    {"double precision", Base::kFloat},
    {"oid", Base::kOid},
    {"numeric", Base::kNumeric},
    {"money", Base::kMoney},
    {"bytea", Base::kBytea},
    {"bit", Base::kBit},
    {"bit varying", Base::kBit},
    {"jsonb", Base::kJsonb},
    {"point", Base::kPoint},
    {"date", Base::kDate},
    {"time without time zone", Base::kTime},
    {"time with time zone", Base::kTimeTz},
    {"timestamp without time zone", Base::kTimestamp},
    {"timestamp with time zone", Base::kTimestampTz},
    {"interval", Base::kInterval},
});

}  // namespace

ColumnType parse_column_type(std::string_view text) {
  ColumnType type;
  for (; text.ends_with("[]"); text.remove_suffix(2)) {
    type.is_array = true;
  }
  std::string name(text.starts_with("interval ") ? "interval" : text);
  const std::size_t open = name.find('(');
  if (const std::size_t close = name.find(')', open); close != std::string::npos) {
    std::from_chars(&name[name.find_last_of("(,", close) + 1], &name[close],
                    type.modifier.emplace(0));
    name.erase(open, close + 1 - open);
  }
  const auto* known = std::ranges::find(kNames, name, &Name::first);
  type.base = known == kNames.end() ? Base::kPlain : known->second;
  return type;
}

}  // namespace tupletrail::formats
