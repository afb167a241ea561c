#include "values/value_writer.hpp"

#include "values/charset.hpp"
#include "values/jsonb.hpp"

namespace tupletrail {
namespace {

MemoryContext make_scratch_memory() {
  return AllocSetContextCreate(CurrentMemoryContext, "tupletrail value", ALLOCSET_DEFAULT_SIZES);
}

void write_text_form(JsonBuffer& out, std::string_view text_form) {
  if (converts_to_utf8(text_form)) {
    out.append_string(text_form);
  } else {
    out.append(R"({"hex":")");
    out.append_hex(text_form);
    out.append(R"("})");
  }
}

// Returns false if it would not fit.
bool append_masked(JsonBuffer& out, std::string_view json, const pure::JsonMask& mask) {
  const size_t length = pure::write_masked_json(nullptr, json, mask);
  if (out.size() + length > kMaxJsonBytes) return false;
  char* start = out.reserve(length);
  out.commit(start + pure::write_masked_json(start, json, mask));
  return true;
}

}  // namespace

ValueWriter::Kind ValueWriter::kind_of(Oid base_type) {
  if (scalar_writer_for(base_type) != nullptr) return Kind::kScalar;
  if (base_type == JSONBOID) return Kind::kJsonb;
  // json keeps its spelling, and the vectors count from 0.
  if (base_type == JSONOID || base_type == INT2VECTOROID || base_type == OIDVECTOROID) {
    return Kind::kTextOnly;
  }
  if (OidIsValid(get_element_type(base_type))) return Kind::kArray;
  return get_typtype(base_type) == TYPTYPE_COMPOSITE ? Kind::kComposite : Kind::kString;
}

ValueWriter* ValueWriter::make(Oid type) {
  check_stack_depth();
  auto* writer = allocate<ValueWriter>();
  writer->type_ = getBaseType(type);
  writer->kind_ = kind_of(writer->type_);
  writer->scalar_ = scalar_writer_for(writer->type_);
  writer->text_form_.init(writer->type_);
  get_typlenbyvalalign(writer->type_, &writer->length_, &writer->by_value_, &writer->alignment_);
  if (writer->kind_ == Kind::kArray) {
    writer->element_ = make(get_element_type(writer->type_));
    // Arrays of a domain over an array would read back as one array of more dimensions.
    const Kind element = writer->element_->kind_;
    if (element == Kind::kTextOnly || element == Kind::kArray) writer->kind_ = Kind::kTextOnly;
  }
  return writer;
}

bool ValueWriter::write(JsonBuffer& out, Datum value, Form form) {
  if (length_ != -1 || !VARATT_IS_EXTERNAL(DatumGetPointer(value))) [[likely]] {
    return write_in_form(out, value, form);
  }
  // What is read of a long value, and made of it, goes as soon as it is written.
  MemoryContext scratch = make_scratch_memory();
  MemoryContext caller = MemoryContextSwitchTo(scratch);
  const bool is_exact = write_in_form(out, value, form);
  MemoryContextSwitchTo(caller);
  MemoryContextDelete(scratch);
  return is_exact;
}

inline bool ValueWriter::write_in_form(JsonBuffer& out, Datum value, Form form) {
  if (form == Form::kJson) {
    const size_t start = out.size();
    return write_json(out, value, 0) && converts_to_utf8(out.view().substr(start));
  }
  // json is stored as its text, which the output function would only copy.
  write_text_form(out, type_ == JSONOID ? detoasted_bytes(value) : text_form_.of(value));
  return true;
}

void ValueWriter::write_exactly(JsonBuffer& out, Datum value) {
  const size_t start = out.size();
  if (write(out, value, Form::kJson)) return;
  out.truncate(start);
  write(out, value, Form::kText);
}

bool ValueWriter::write_masked(JsonBuffer& out, Datum value, Form form,
                               const pure::JsonMask& mask) {
  MemoryContext scratch = make_scratch_memory();
  MemoryContext caller = MemoryContextSwitchTo(scratch);
  JsonBuffer buffer;
  bool is_exact = true;
  if (form == Form::kJson) {
    is_exact = write_in_form(buffer, value, form) && !buffer.is_too_large() &&
               append_masked(out, buffer.view(), mask);
  } else if (append_masked(buffer, type_ == JSONOID ? detoasted_bytes(value) : text_form_.of(value),
                           mask)) {
    write_text_form(out, buffer.view());
  } else {
    out.give_up();
  }
  MemoryContextSwitchTo(caller);
  MemoryContextDelete(scratch);
  return is_exact;
}

bool ValueWriter::write_json(JsonBuffer& out, Datum value, int depth) {
  switch (kind_) {
    case Kind::kScalar:
      return scalar_(out, value);
    case Kind::kString:
      out.append_string(text_form_.of(value));
      return true;
    case Kind::kJsonb: {
      Jsonb* document = DatumGetJsonbP(value);
      return !is_jsonb_null(document) && write_jsonb(out, document, depth);
    }
    case Kind::kArray:
      return write_array(out, value, depth);
    case Kind::kComposite:
      return write_composite(out, value, depth);
    default:
      return false;
  }
}

bool ValueWriter::write_array(JsonBuffer& out, Datum value, int depth) {
  ArrayType* array = DatumGetArrayTypeP(value);
  const size_t dimensions = ARR_NDIM(array);
  if (dimensions == 0) {
    out.append("[]");
    return true;
  }
  const std::span<const int> lower_bounds(ARR_LBOUND(array), dimensions);
  if (std::ranges::any_of(lower_bounds, [](int bound) { return bound != 1; })) return false;

  constexpr size_t kLongArrayBytes = size_t{64} * 1024;
  ArrayMetaState layout{};
  layout.element_type = ARR_ELEMTYPE(array);
  layout.typlen = element_->length_;
  layout.typbyval = element_->by_value_;
  layout.typalign = element_->alignment_;
  const ArrayItems items{array_create_iterator(array, 0, &layout),
                         ARR_SIZE(array) > kLongArrayBytes ? make_scratch_memory() : nullptr};
  const bool is_exact = write_dimension(out, {ARR_DIMS(array), dimensions}, items, depth);
  if (items.scratch != nullptr) MemoryContextDelete(items.scratch);
  array_free_iterator(items.iterator);
  return is_exact;
}

bool ValueWriter::write_dimension(JsonBuffer& out, std::span<const int> sizes,
                                  const ArrayItems& items, int depth) {
  if (++depth > kMaxJsonDepth) return false;
  out.append('[');
  for (int index = 0; index < sizes.front() && !out.is_too_large(); ++index) {
    CHECK_FOR_INTERRUPTS();
    if (sizes.size() > 1) {
      if (!write_dimension(out, sizes.subspan(1), items, depth)) return false;
    } else if (!write_next_element(out, items, depth)) {
      return false;
    }
    out.append(',');
  }
  out.close(']');
  return true;
}

bool ValueWriter::write_next_element(JsonBuffer& out, const ArrayItems& items, int depth) {
  Datum value = 0;
  bool is_null = true;
  array_iterate(items.iterator, &value, &is_null);
  if (is_null) {
    out.append("null");
    return true;
  }
  const size_t start = out.size();
  MemoryContext caller = CurrentMemoryContext;
  if (items.scratch != nullptr) {
    MemoryContextReset(items.scratch);
    MemoryContextSwitchTo(items.scratch);
  }
  const bool is_exact = element_->write_json(out, value, depth);
  MemoryContextSwitchTo(caller);
  // A jsonb element that is an array would read back as one more dimension.
  return is_exact && !out.view().substr(start).starts_with('[');
}

bool ValueWriter::write_composite(JsonBuffer& out, Datum value, int depth) {
  if (++depth > kMaxJsonDepth) return false;
  refresh_fields();
  HeapTupleData tuple{};
  tuple.t_data = DatumGetHeapTupleHeader(value);
  tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
  auto* values = allocate<Datum>(fields_->natts);
  auto* nulls = allocate<bool>(fields_->natts);
  heap_deform_tuple(&tuple, fields_, values, nulls);

  out.append('{');
  for (int index = 0; index < fields_->natts; ++index) {
    if (field_writers_[index] == nullptr) continue;
    out.append_string(NameStr(TupleDescAttr(fields_, index)->attname));
    out.append(':');
    if (nulls[index]) {
      out.append("null");
    } else if (!field_writers_[index]->write_json(out, values[index], depth)) {
      return false;
    }
    out.append(',');
  }
  out.close('}');
  pfree(values);
  pfree(nulls);
  return true;
}

void ValueWriter::refresh_fields() {
  const TypeCacheEntry* entry = lookup_type_cache(type_, TYPECACHE_TUPDESC);
  const uint64 version = entry->tupDesc_identifier;
  if (version == fields_version_) return;

  MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(this));
  fields_version_ = 0;
  fields_ = lookup_rowtype_tupdesc_copy(type_, -1);
  field_writers_ = allocate<ValueWriter*>(fields_->natts);
  for (int index = 0; index < fields_->natts; ++index) {
    const FormData_pg_attribute* field = TupleDescAttr(fields_, index);
    if (!field->attisdropped) field_writers_[index] = make(field->atttypid);
  }
  fields_version_ = version;
  MemoryContextSwitchTo(caller);
}

}  // namespace tupletrail
