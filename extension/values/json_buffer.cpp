#include "values/json_buffer.hpp"

#include "text/json_string.hpp"

namespace tupletrail {

JsonBuffer::JsonBuffer(size_t expected_bytes)
    : start_(static_cast<char*>(palloc(VARHDRSZ + expected_bytes)) + VARHDRSZ),
      end_(start_),
      limit_(start_ + expected_bytes) {}

void JsonBuffer::grow(size_t bytes) {
  const size_t used = size();
  const size_t capacity = used + std::max(bytes, used / 2 + 1024);
  start_ = static_cast<char*>(repalloc(start_ - VARHDRSZ, VARHDRSZ + capacity)) + VARHDRSZ;
  end_ = start_ + used;
  limit_ = start_ + capacity;
}

bool JsonBuffer::admit(size_t bytes) {
  skipped_ |= size() + bytes > kMaxJsonBytes;
  return !skipped_;
}

void JsonBuffer::expect(size_t bytes) {
  constexpr size_t kRoomForTheRest = 1024;
  if (size() + bytes <= kMaxJsonBytes) reserve(bytes + kRoomForTheRest);
}

void JsonBuffer::append_string(std::string_view value) {
  // In pieces, so that the room kept for the worst case stays small.
  constexpr size_t kPieceBytes = 8192;
  append('"');
  if (value.size() > kPieceBytes) expect(value.size() + kPieceBytes * pure::kMaxEscapeGrowth);
  while (!value.empty() && admit(value.size())) {
    const std::string_view piece = value.substr(0, kPieceBytes);
    commit(pure::write_escaped(reserve(piece.size() * pure::kMaxEscapeGrowth), piece));
    value.remove_prefix(piece.size());
  }
  append('"');
}

void JsonBuffer::append_hex(std::string_view bytes) {
  if (admit(bytes.size() * 2)) commit(pure::write_hex(reserve(bytes.size() * 2), bytes));
}

}  // namespace tupletrail
