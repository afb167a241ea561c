#include "outbox/large_values.hpp"

#include <sys/mman.h>
#include <unistd.h>

extern "C" {
#include "access/toast_internals.h"
}

namespace tupletrail {
namespace {

constexpr std::array kValueColumns = {kOldValues, kNewValues};

bool is_large(const text* value) {
  return value != nullptr && VARSIZE(value) >= kLargeValuesBytes;
}

// Too long for a short header, and of a length that leaves the next columns aligned as they will
// be.
text* stand_in_for(const text* value) {
  const size_t bytes = 256 + VARSIZE(value) % MAXIMUM_ALIGNOF;
  auto* stand_in = static_cast<text*>(palloc0(bytes));
  SET_VARSIZE(stand_in, bytes);
  return stand_in;
}

// Gives the pages back to the kernel as they are copied. Returns the end of the copy.
char* move_text(char* out, const text* value) {
  constexpr size_t kPieceBytes = size_t{256} * 1024;
  const auto page_bytes = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  char* next = reinterpret_cast<char*>(const_cast<text*>(value));
  char* const end = next + VARSIZE(value);
  const size_t lead = (page_bytes - reinterpret_cast<uintptr_t>(next) % page_bytes) % page_bytes;
  out = std::copy_n(next, lead, out);
  for (next += lead; next + kPieceBytes <= end; next += kPieceBytes) {
    out = std::copy_n(next, kPieceBytes, out);
    madvise(next, kPieceBytes / page_bytes * page_bytes, MADV_DONTNEED);
  }
  out = std::copy(next, end, out);
  pfree(const_cast<text*>(value));
  return out;
}

// Judges by samples from all over the value.
bool compresses_well(std::string_view value, char method) {
  constexpr size_t kSamples = 8;
  constexpr size_t kSampleBytes = kLargeValuesBytes / kSamples;
  size_t compressed_bytes = 0;
  for (size_t at = 0; at < kSamples; ++at) {
    text* sample = text_of(value.substr(value.size() / kSamples * at, kSampleBytes));
    char* compressed = DatumGetPointer(toast_compress_datum(PointerGetDatum(sample), method));
    compressed_bytes += compressed == nullptr ? kSampleBytes : VARSIZE(compressed);
    if (compressed != nullptr) pfree(compressed);
    pfree(sample);
  }
  return compressed_bytes <= kSamples * kSampleBytes * 2 / 3;
}

char storage_for(HeapTuple tuple, TupleDesc columns, OutboxColumn column) {
  const FormData_pg_attribute* declared = TupleDescAttr(columns, column);
  bool is_null = false;
  const Datum value = heap_getattr(tuple, column + 1, columns, &is_null);
  if (is_null || declared->attstorage != TYPSTORAGE_EXTENDED) return declared->attstorage;
  const std::string_view json = detoasted_bytes(value);
  return json.size() < kLargeValuesBytes || compresses_well(json, declared->attcompression)
             ? TYPSTORAGE_EXTENDED
             : TYPSTORAGE_EXTERNAL;
}

}  // namespace

// heap_form_tuple would fill the whole tuple with zeros first, so it only lays out the other
// columns.
HeapTuple form_large_tuple(TupleDesc columns, Datum* values, bool* nulls) {
  std::array<const text*, kOutboxColumns> large{};
  size_t added_bytes = 0;
  for (const OutboxColumn column : kValueColumns) {
    const auto* value = reinterpret_cast<text*>(DatumGetPointer(values[column]));
    if (!is_large(value)) continue;
    const text* stand_in = stand_in_for(value);
    large[column] = value;
    values[column] = PointerGetDatum(stand_in);
    added_bytes += VARSIZE(value) - VARSIZE(stand_in);
  }
  HeapTuple layout = heap_form_tuple(columns, values, nulls);
  heap_deform_tuple(layout, columns, values, nulls);

  auto* tuple = static_cast<HeapTuple>(palloc(HEAPTUPLESIZE + layout->t_len + added_bytes));
  char* out = reinterpret_cast<char*>(tuple) + HEAPTUPLESIZE;
  *tuple = *layout;
  tuple->t_data = reinterpret_cast<HeapTupleHeader>(out);
  tuple->t_len += added_bytes;
  char* next = reinterpret_cast<char*>(layout->t_data);
  char* const end = next + layout->t_len;
  for (const OutboxColumn column : kValueColumns) {
    if (large[column] == nullptr) continue;
    char* const stand_in = DatumGetPointer(values[column]);
    out = move_text(std::copy(next, stand_in, out), large[column]);
    next = stand_in + VARSIZE(stand_in);
  }
  std::copy(next, end, out);
  HeapTupleHeaderSetDatumLength(tuple->t_data, tuple->t_len);
  return tuple;
}

// The heap has no option for this: it goes by the storage in this session's description of the
// segment, which is therefore changed for the call. The pin keeps that description in memory,
// should an invalidation replace it meanwhile.
void insert_large_tuple(Relation segment, HeapTuple tuple) {
  TupleDesc columns = RelationGetDescr(segment);
  IncrTupleDescRefCount(columns);
  char& old_storage = TupleDescAttr(columns, kOldValues)->attstorage;
  char& new_storage = TupleDescAttr(columns, kNewValues)->attstorage;
  const std::array declared = {old_storage, new_storage};
  PG_TRY();
  {
    old_storage = storage_for(tuple, columns, kOldValues);
    new_storage = storage_for(tuple, columns, kNewValues);
    heap_insert(segment, tuple, GetCurrentCommandId(true), 0, nullptr);
  }
  PG_FINALLY();
  {
    old_storage = declared[0];
    new_storage = declared[1];
  }
  PG_END_TRY();
  DecrTupleDescRefCount(columns);
}

}  // namespace tupletrail
