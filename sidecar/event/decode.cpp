#include "event/decode.hpp"

#include <algorithm>
#include <protozero/pbf_reader.hpp>

#include "base/json_text.hpp"
#include "base/time.hpp"
#include "event/protobuf_fields.hpp"

namespace tupletrail::event {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

constexpr std::int64_t kSecondsToYear10000 = 253'402'300'800;
constexpr std::uint64_t kNanosPerSecond = 1'000'000'000;

void require(bool holds) {
  if (!holds) {
    throw protozero::exception();
  }
}

std::string_view read_bytes(pbf_reader& message) {
  require(message.wire_type() == pbf_wire_type::length_delimited);
  const protozero::data_view bytes = message.get_view();
  return {bytes.data(), bytes.size()};
}

std::uint64_t read_varint(pbf_reader& message) {
  require(message.wire_type() == pbf_wire_type::varint);
  return message.get_uint64();
}

pbf_reader open(std::string_view bytes) {
  return {bytes.data(), bytes.size()};
}

void append_kind(std::string& out, pbf_reader& value) {
  switch (value.tag()) {
    case proto::kNull:
      read_varint(value);
      out += "null";
      break;
    case proto::kBoolean:
      out += read_varint(value) != 0 ? "true" : "false";
      break;
    case proto::kInteger:
      out += std::to_string(protozero::decode_zigzag64(read_varint(value)));
      break;
    case proto::kText:
      json::append_quoted(out, read_bytes(value));
      break;
    default:
      require(value.tag() == proto::kDecimal || value.tag() == proto::kJson);
      out += read_bytes(value);
  }
}

void append_value(std::string& out, std::string_view bytes) {
  const std::size_t start = out.size();
  for (pbf_reader value = open(bytes); value.next();) {
    out.resize(start);
    append_kind(out, value);
  }
  require(out.size() > start);
}

void append_entry(std::string& out, std::string_view bytes) {
  std::string_view name;
  std::string_view value;
  for (pbf_reader entry = open(bytes); entry.next();) {
    require(entry.tag() <= proto::kEntryValue);
    std::string_view& target = entry.tag() == proto::kEntryName ? name : value;
    target = read_bytes(entry);
  }
  json::append_quoted(out, name);
  out += ':';
  append_value(out, value);
}

void append_row(std::string& out, std::string_view bytes) {
  out += '{';
  for (pbf_reader row = open(bytes); row.next(proto::kColumns);) {
    out += out.back() == '{' ? "" : ",";
    append_entry(out, read_bytes(row));
  }
  out += '}';
}

void append_time(std::string& out, std::string_view bytes) {
  std::uint64_t seconds = 0;
  std::uint64_t nanos = 0;
  for (pbf_reader time = open(bytes); time.next();) {
    require(time.tag() <= proto::kNanos);
    std::uint64_t& target = time.tag() == proto::kSeconds ? seconds : nanos;
    target = read_varint(time);
  }
  require(seconds < kSecondsToYear10000 && nanos < kNanosPerSecond);
  const std::chrono::microseconds since_1970(seconds * 1'000'000 + nanos / 1000);
  json::append_quoted(out, time_text(Timestamp(since_1970)).view());
}

// Serializers write fields in the order of their numbers, so a list's items come together.
void append_field(std::string& out, pbf_reader& event, std::uint32_t previous) {
  const auto& [name, kind] = proto::kFields[event.tag() - 1];
  if (event.tag() == previous) {
    require(kind == proto::Kind::kTexts && out.back() == ']');
    out.back() = ',';
  } else {
    out.append(",\"").append(name).append(kind == proto::Kind::kTexts ? "\":[" : "\":");
  }
  switch (kind) {
    case proto::Kind::kInteger:
      out += std::to_string(static_cast<std::int64_t>(read_varint(event)));
      break;
    case proto::Kind::kBoolean:
      out += read_varint(event) != 0 ? "true" : "false";
      break;
    case proto::Kind::kText:
    case proto::Kind::kTexts:
      json::append_quoted(out, read_bytes(event));
      out += kind == proto::Kind::kTexts ? "]" : "";
      break;
    case proto::Kind::kTime:
      return append_time(out, read_bytes(event));
    case proto::Kind::kRow:
      return append_row(out, read_bytes(event));
    case proto::Kind::kValue:
      return append_value(out, read_bytes(event));
  }
}

void write_event(std::string& out, std::string_view bytes) {
  out.clear();
  std::uint64_t seen = 0;
  std::uint32_t previous = 0;
  for (pbf_reader event = open(bytes); event.next();) {
    const std::uint32_t number = event.tag();
    if (number != proto::kOther && number <= proto::kFields.size()) {
      require(number == previous || (seen >> number & 1U) == 0);
      append_field(out, event, previous);
      seen |= std::uint64_t{1} << number;
    } else if (number == proto::kOther) {
      append_entry(out += ',', read_bytes(event));
    } else {
      event.skip();
    }
    previous = number;
  }
  require((seen >> proto::field("id") & seen >> proto::field("op") & 1U) != 0);
  out.front() = '{';
  out += '}';
}

}  // namespace

Decoded decode_value(std::string_view value, std::string& buffer) {
  if (value.empty()) {
    return {ValueKind::kTombstone, {}, "the record has no value: it is a tombstone"};
  }
  if (value.starts_with(R"({"before":)")) {
    return {ValueKind::kDebezium,
            {},
            "the record is in Debezium's envelope; only the formats json and protobuf can be read"};
  }
  if (value.substr(std::min(value.find_first_not_of(" \t\r\n"), value.size())).starts_with('{')) {
    return {ValueKind::kJson, value, {}};
  }
  try {
    write_event(buffer, value);
    return {ValueKind::kProtobuf, buffer, {}};
  } catch (const protozero::exception&) {
    buffer.replace(0, 1, "{");
    return {ValueKind::kInvalid, buffer,
            "the record is neither a JSON object nor a Protobuf event"};
  }
}

}  // namespace tupletrail::event
