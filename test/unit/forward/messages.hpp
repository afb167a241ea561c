// Builds replication messages as the protocol's documentation lays them out.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "source/pgoutput.hpp"

namespace tupletrail::messages {

using Values = std::vector<std::optional<std::string>>;

inline constexpr source::PublishedTables kTables{.outbox = 16400, .heartbeats = 16500};
inline constexpr std::int64_t kSentAt = 5'000'000;

inline std::string big_endian(std::uint64_t value, int bytes = 8) {
  std::string text;
  while (bytes-- > 0) {
    text += static_cast<char>(value >> (8 * bytes));
  }
  return text;
}

inline std::string change(char type, const std::string& body) {
  return 'w' + big_endian(1) + big_endian(2) + big_endian(kSentAt) + type + body;
}

inline std::string keepalive(source::Lsn lsn) {
  return 'k' + big_endian(lsn) + big_endian(kSentAt) + '\1';
}

inline std::string begin(source::Lsn commit, std::int64_t time) {
  return change('B', big_endian(commit) + big_endian(time) + big_endian(731, 4));
}

inline std::string commit(source::Lsn commit, source::Lsn end) {
  return change('C', '\0' + big_endian(commit) + big_endian(end) + big_endian(0));
}

template <typename Names>
std::string relation(std::uint32_t table, const Names& columns) {
  std::string body = big_endian(table, 4) + "audit" + '\0' + "outbox" + '\0' + 'd';
  body += big_endian(columns.size(), 2);
  for (const auto& column : columns) {
    body += '\0' + std::string(column) + '\0' + big_endian(25, 4) + big_endian(~0U, 4);
  }
  return change('R', body);
}

inline std::string insert(std::uint32_t table, const Values& values) {
  std::string body = big_endian(table, 4) + 'N' + big_endian(values.size(), 2);
  for (const std::optional<std::string>& value : values) {
    body += value ? 'b' + big_endian(value->size(), 4) + *value : "n";
  }
  return change('I', body);
}

inline Values outbox_values() {
  return {big_endian(42),
          big_endian(1'000'000),
          big_endian(731),
          big_endian(0),
          big_endian(9),
          "u",
          "public",
          "orders",
          R"({"id":1})",
          std::nullopt,
          R"({"v":[1,{"a":"\"}"}],"w":2})",
          R"({"v":"é","w":3})",
          R"({"masked":["w"]})",
          R"({"login":"app"})"};
}

}  // namespace tupletrail::messages
