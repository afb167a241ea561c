// pgoutput_fuzz SEED RUNS: damages valid messages, parses them, and encodes the rows that survive.
// MalformedData is the only way to refuse one, and no record may pass its limit.
#include <fmt/core.h>

#include <random>
#include <string>
#include <vector>

#include "../forward/messages.hpp"
#include "event/encoder.hpp"
#include "event/wire.hpp"

namespace tupletrail {
namespace {

using messages::kTables;

class Fuzzer {
 public:
  explicit Fuzzer(std::uint64_t seed) : random_(seed) {}

  void run_once() {
    std::string message = some_message();
    for (std::size_t count = below(3); count > 0; --count) {
      damage(message);
    }
    // Of its exact size, so that the sanitizer sees one byte too many being read.
    const std::vector<char> data(message.begin(), message.end());
    try {
      const auto parsed = source::parse_message({data.data(), data.size()}, kTables);
      if (const auto* row = std::get_if<event::Row>(&parsed)) {
        encode(*row);
      }
    } catch (const MalformedData&) {
      ++refused;
    }
  }

  std::size_t refused = 0;
  std::size_t whole = 0;
  std::size_t in_parts = 0;

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }

  char telling_byte() {
    constexpr std::string_view kBytes("\0\1\x7f\x80\xff\"\\{}[],:nbutwkBCIR", 23);
    return below(2) == 0 ? kBytes[below(kBytes.size())] : static_cast<char>(random_());
  }

  void damage(std::string& text) {
    const std::size_t at = below(text.size() + 1);
    switch (below(5)) {
      case 0:
        text.resize(at);
        break;
      case 1:
        text.erase(at, below(9));
        break;
      case 2:
        text.insert(at, below(16) == 0 ? below(3000) : 1, telling_byte());
        break;
      case 3:
        text.insert(at, text.substr(below(text.size() + 1), below(40)));
        break;
      default:
        text.replace(at, 1, 1, telling_byte());
    }
  }

  // Its frame is right, so the damage reaches the code behind the parser.
  std::string row_with_damaged_values() {
    messages::Values values = messages::outbox_values();
    for (std::size_t count = below(12); count > 0; --count) {
      const std::size_t column = below(values.size());
      std::string value = values[column].value_or("{}");
      const std::size_t size = value.size();
      damage(value);
      if (column < 5) {
        value.resize(size, telling_byte());
      } else if (column > 7) {
        value = '{' + value.substr(value.empty() ? 0 : 1) + (value.ends_with('}') ? "" : "}");
      }
      values[column] = value;
    }
    return messages::insert(kTables.outbox, values);
  }

  std::string some_message() {
    switch (below(8)) {
      case 0:
        return messages::begin(random_(), static_cast<std::int64_t>(random_()));
      case 1:
        return below(2) == 0 ? messages::commit(random_(), random_()) : messages::keepalive(1);
      case 2:
        return messages::relation(kTables.outbox, event::kColumns);
      case 3:
        return messages::insert(kTables.heartbeats, {"shop", messages::big_endian(random_())});
      default:
        return row_with_damaged_values();
    }
  }

  void encode(const event::Row& row) {
    const std::size_t limit = 1000 + below(1000);
    std::size_t records = 0;
    try {
      encoder_.encode(row, row.at, limit, [&](std::string_view key, std::string_view value) {
        if (key.size() + value.size() > limit) {
          throw std::runtime_error("a record is larger than its limit");
        }
        ++records;
      });
      ++(records == 1 ? whole : in_parts);
    } catch (const std::length_error&) {
      ++refused;
    }
  }

  std::mt19937_64 random_;
  event::Encoder encoder_{"shop"};
};

}  // namespace
}  // namespace tupletrail

int main(int count, char** arguments) {
  if (count != 3) {
    fmt::print(stderr, "usage: pgoutput_fuzz SEED RUNS\n");
    return 2;
  }
  tupletrail::Fuzzer fuzzer(std::stoull(arguments[1]));
  for (auto runs = std::stoull(arguments[2]); runs > 0; --runs) {
    fuzzer.run_once();
  }
  fmt::print("{} refused, {} encoded whole, {} encoded in parts\n", fuzzer.refused, fuzzer.whole,
             fuzzer.in_parts);
  return fuzzer.refused > 0 && fuzzer.whole > 0 && fuzzer.in_parts > 0 ? 0 : 1;
}
