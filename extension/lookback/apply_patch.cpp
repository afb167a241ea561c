#include "lookback/apply_patch.hpp"

#include "lookback/jsonb_members.hpp"
#include "values/fixed_settings.hpp"

namespace tupletrail {
namespace {

char* text_in(const JsonbValue& value) {
  if (value.type == jbvString) return pnstrdup(value.val.string.val, value.val.string.len);
  const JsonbValue* hex =
      value.type == jbvBinary ? member_of(value.val.binary.data, "hex") : nullptr;
  if (hex == nullptr || hex->type != jbvString) refuse_patch();
  const std::string_view digits = string_of(*hex);
  char* bytes = allocate<char>(digits.size() / 2 + 1);
  pg_verifymbstr(bytes, static_cast<int>(hex_decode(digits.data(), digits.size(), bytes)), false);
  return bytes;
}

// nullptr for an array or object.
char* scalar_text(const JsonbValue& value) {
  switch (value.type) {
    case jbvString:
      return text_in(value);
    case jbvNumeric:
      return DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(value.val.numeric)));
    case jbvBool:
      return pstrdup(value.val.boolean ? "true" : "false");
    default:
      return nullptr;
  }
}

// -1 if there is none.
int index_of(TupleDesc columns, std::string_view name) {
  for (int index = 0; index < columns->natts; ++index) {
    const FormData_pg_attribute* column = TupleDescAttr(columns, index);
    if (!column->attisdropped && name == NameStr(column->attname)) return index;
  }
  return -1;
}

void deform(NullableDatum row, TupleDesc columns, Datum* values, bool* nulls) {
  if (row.isnull) {
    std::fill_n(nulls, columns->natts, true);
    return;
  }
  HeapTupleData tuple{};
  tuple.t_data = DatumGetHeapTupleHeader(row.value);
  tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
  heap_deform_tuple(&tuple, columns, values, nulls);
}

}  // namespace

PatchApplier* PatchApplier::make(Oid row_type) {
  if (get_typtype(row_type) != TYPTYPE_COMPOSITE) {
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH), errmsg("a table's row type is needed"));
  }
  auto* applier = allocate<PatchApplier>();
  applier->row_type_ = row_type;
  TupleDesc columns = lookup_rowtype_tupdesc_copy(row_type, -1);
  for (int index = 0; index < columns->natts; ++index) {
    const FormData_pg_attribute* column = TupleDescAttr(columns, index);
    applier->needs_lookups_ |= !column->attisdropped && text_needs_lookups(column->atttypid);
  }
  applier->inputs_ = {allocate<Input>(columns->natts), static_cast<size_t>(columns->natts)};
  // jsonb_populate_record learns the type from the expression that calls it.
  fmgr_info(F_JSONB_POPULATE_RECORD, &applier->populate_);
  List* arguments = lappend(NIL, makeNullConst(row_type, -1, InvalidOid));
  applier->populate_.fn_expr = reinterpret_cast<Node*>(makeFuncExpr(
      F_JSONB_POPULATE_RECORD, row_type, arguments, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
  return applier;
}

Datum PatchApplier::apply(NullableDatum row, Jsonb* patch) {
  TupleDesc columns = lookup_rowtype_tupdesc(row_type_, -1);
  const Datum result =
      with_fixed_settings(needs_lookups_, [&] { return apply_with(columns, row, patch); });
  DecrTupleDescRefCount(columns);
  return result;
}

Datum PatchApplier::apply_with(TupleDesc columns, NullableDatum row, Jsonb* patch) {
  auto* values = allocate<Datum>(columns->natts);
  auto* nulls = allocate<bool>(columns->natts);
  deform(row, columns, values, nulls);

  // Only arrays, composites and JSON need jsonb_populate_record, which builds the row once more.
  JsonbParseState* in_json = nullptr;
  for_each_member(&patch->root, [&](JsonbValue& name, JsonbValue& entry) {
    const int index = index_of(columns, string_of(name));
    if (index < 0) return;
    const auto [value, is_text] = read_patch_entry(entry);
    if (value->type == jbvNull) {
      nulls[index] = true;
      return;
    }
    const FormData_pg_attribute& column = *TupleDescAttr(columns, index);
    Input& input = input_for(index, column.atttypid);
    char* text = is_text ? text_in(*value) : nullptr;
    if (!is_text && !input.is_json) text = scalar_text(*value);
    if (text != nullptr) {
      values[index] = InputFunctionCall(&input.function, text, input.parameter, column.atttypmod);
      nulls[index] = false;
      return;
    }
    if (in_json == nullptr) pushJsonbValue(&in_json, WJB_BEGIN_OBJECT, nullptr);
    pushJsonbValue(&in_json, WJB_KEY, &name);
    pushJsonbValue(&in_json, WJB_VALUE, value);
  });
  const Datum result = HeapTupleGetDatum(heap_form_tuple(columns, values, nulls));
  if (in_json == nullptr) return result;
  return populate(result, JsonbValueToJsonb(pushJsonbValue(&in_json, WJB_END_OBJECT, nullptr)));
}

PatchApplier::Input& PatchApplier::input_for(int index, Oid type) {
  // An expression in PL/pgSQL can outlive a change of the table's columns.
  const bool is_kept = std::cmp_less(index, inputs_.size());
  Input& input = is_kept ? inputs_[index] : *allocate<Input>();
  if (input.type != type) {
    Oid function = InvalidOid;
    getTypeInputInfo(type, &function, &input.parameter);
    fmgr_info_cxt(function, &input.function,
                  is_kept ? GetMemoryChunkContext(this) : CurrentMemoryContext);
    const Oid base_type = getBaseType(type);
    input.is_json = base_type == JSONOID || base_type == JSONBOID;
    input.type = type;
  }
  return input;
}

Datum PatchApplier::populate(Datum row, Jsonb* values) {
  return FunctionCall2(&populate_, row, JsonbPGetDatum(values));
}

}  // namespace tupletrail

TUPLETRAIL_SQL_FUNCTION(tupletrail_apply_patch) {
  using tupletrail::PatchApplier;
  if (PG_ARGISNULL(1)) {
    fcinfo->isnull = PG_ARGISNULL(0);
    return PG_GETARG_DATUM(0);
  }
  FmgrInfo& call = *fcinfo->flinfo;
  if (call.fn_extra == nullptr) {
    MemoryContext caller = MemoryContextSwitchTo(call.fn_mcxt);
    call.fn_extra = PatchApplier::make(get_fn_expr_argtype(&call, 0));
    MemoryContextSwitchTo(caller);
  }
  return static_cast<PatchApplier*>(call.fn_extra)->apply(fcinfo->args[0], PG_GETARG_JSONB_P(1));
}
