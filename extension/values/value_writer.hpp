#pragma once

#include "text/json_mask.hpp"
#include "values/json_buffer.hpp"
#include "values/scalars.hpp"
#include "values/text_form.hpp"

namespace tupletrail {

// How a value is spelled in an event.
enum class Form : uint8 {
  kJson,  // as to_jsonb would
  kText,  // a string of the type's text form; {"hex":…} if UTF-8 lacks one of its characters
};

// Writes the values of one type. It lives in the memory context that was current when it was made.
class ValueWriter {
 public:
  static ValueWriter* make(Oid type);

  // The first form that is worth trying for this type.
  [[nodiscard]] Form best_form() const {
    return kind_ == Kind::kTextOnly ? Form::kText : Form::kJson;
  }

  // Returns false, having written something of no use, if JSON would not carry the value exactly.
  bool write(JsonBuffer& out, Datum value, Form form);

  // In the first form that carries the value.
  void write_exactly(JsonBuffer& out, Datum value);

  [[nodiscard]] bool is_json() const { return type_ == JSONOID || type_ == JSONBOID; }

  // As write(), for a type that is_json(), with "***" for the parts that the mask names.
  bool write_masked(JsonBuffer& out, Datum value, Form form, const pure::JsonMask& mask);

 private:
  enum class Kind : uint8 { kScalar, kString, kJsonb, kArray, kComposite, kTextOnly };

  struct ArrayItems {
    ArrayIterator iterator;
    MemoryContext scratch;  // for each element of a long array, or nullptr
  };

  static Kind kind_of(Oid base_type);
  bool write_in_form(JsonBuffer& out, Datum value, Form form);
  bool write_json(JsonBuffer& out, Datum value, int depth);
  bool write_array(JsonBuffer& out, Datum value, int depth);
  bool write_dimension(JsonBuffer& out, std::span<const int> sizes, const ArrayItems& items,
                       int depth);
  bool write_next_element(JsonBuffer& out, const ArrayItems& items, int depth);
  bool write_composite(JsonBuffer& out, Datum value, int depth);
  void refresh_fields();

  Oid type_;
  Kind kind_;
  int16 length_;
  bool by_value_;
  char alignment_;
  ScalarWriter scalar_;
  TextForm text_form_;
  ValueWriter* element_;

  // A composite type can be altered while a table has a column of it.
  uint64 fields_version_;
  TupleDesc fields_;
  ValueWriter** field_writers_;
};

}  // namespace tupletrail
