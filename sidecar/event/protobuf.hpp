// Writes the records of `format: protobuf`, which config/event.proto describes.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "event/encoder.hpp"

namespace tupletrail::event {

// Any record of the default format, as Protobuf.
std::string json_as_protobuf(std::string_view json);

class ProtobufEncoder {
 public:
  explicit ProtobufEncoder(std::string_view source) : source_(source), json_(source) {}

  // As Encoder::encode, and with the same record key.
  void encode(const Row& row, std::optional<Timestamp> committed_at, std::size_t max_record_bytes,
              const Emit& emit);

 private:
  void write_event(const Row& row, std::optional<Timestamp> committed_at);

  std::string source_;
  Encoder json_;
  std::string origin_json_;  // most events have the origin of the one before
  std::string origin_fields_;
  std::string value_;
};

}  // namespace tupletrail::event
