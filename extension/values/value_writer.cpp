#include "values/value_writer.hpp"

#include "values/charset.hpp"
#include "values/jsonb.hpp"

namespace tupletrail {

ValueWriter::Shape ValueWriter::shape_of(Oid base_type) {
  if (scalar_writer_for(base_type) != nullptr) return Shape::kScalar;
  if (base_type == JSONBOID) return Shape::kJsonb;
  // json keeps its spelling, and the vectors count from 0.
  if (base_type == JSONOID || base_type == INT2VECTOROID || base_type == OIDVECTOROID) {
    return Shape::kTextOnly;
  }
  if (OidIsValid(get_element_type(base_type))) return Shape::kArray;
  return get_typtype(base_type) == TYPTYPE_COMPOSITE ? Shape::kComposite : Shape::kString;
}

ValueWriter* ValueWriter::make(Oid type) {
  check_stack_depth();
  auto* writer = allocate<ValueWriter>();
  writer->type_ = getBaseType(type);
  writer->shape_ = shape_of(writer->type_);
  writer->scalar_ = scalar_writer_for(writer->type_);
  writer->text_form_.init(writer->type_);
  get_typlenbyvalalign(writer->type_, &writer->length_, &writer->by_value_, &writer->alignment_);
  if (writer->shape_ == Shape::kArray) {
    writer->element_ = make(get_element_type(writer->type_));
    // Arrays of a domain over an array would read back as one array of more dimensions.
    const Shape element = writer->element_->shape_;
    if (element == Shape::kTextOnly || element == Shape::kArray) writer->shape_ = Shape::kTextOnly;
  }
  return writer;
}

bool ValueWriter::write(JsonBuffer& out, Datum value, Form form) {
  if (form == Form::kJson) {
    const size_t start = out.size();
    return write_json(out, value, 0) && converts_to_utf8(out.view().substr(start));
  }
  const std::string_view text_form = text_form_.of(value);
  if (converts_to_utf8(text_form)) {
    out.append_string(text_form);
  } else {
    out.append(R"({"hex":)");
    out.append_hex_string("", text_form);
    out.append('}');
  }
  return true;
}

bool ValueWriter::write_json(JsonBuffer& out, Datum value, int depth) {
  switch (shape_) {
    case Shape::kScalar:
      return scalar_(out, value);
    case Shape::kString:
      out.append_string(text_form_.of(value));
      return true;
    case Shape::kJsonb: {
      Jsonb* document = DatumGetJsonbP(value);
      return !is_jsonb_null(document) && write_jsonb(out, document, depth);
    }
    case Shape::kArray:
      return write_array(out, value, depth);
    case Shape::kComposite:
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

  ArrayItems items{};
  int count = 0;
  deconstruct_array(array, ARR_ELEMTYPE(array), element_->length_, element_->by_value_,
                    element_->alignment_, &items.values, &items.nulls, &count);
  return write_dimension(out, {ARR_DIMS(array), dimensions}, items, depth);
}

bool ValueWriter::write_dimension(JsonBuffer& out, std::span<const int> sizes, ArrayItems& items,
                                  int depth) {
  if (++depth > kMaxJsonDepth) return false;
  out.append('[');
  for (int index = 0; index < sizes.front() && !out.is_too_large(); ++index) {
    CHECK_FOR_INTERRUPTS();
    if (sizes.size() > 1) {
      if (!write_dimension(out, sizes.subspan(1), items, depth)) return false;
    } else if (const int item = items.next++; items.nulls[item]) {
      out.append("null");
    } else if (!write_element(out, items.values[item], depth)) {
      return false;
    }
    out.append(',');
  }
  out.close(']');
  return true;
}

bool ValueWriter::write_element(JsonBuffer& out, Datum value, int depth) {
  const size_t start = out.size();
  // A jsonb element that is an array would read back as one more dimension.
  return element_->write_json(out, value, depth) && !out.view().substr(start).starts_with('[');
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
