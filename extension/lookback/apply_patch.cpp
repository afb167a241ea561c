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

Datum from_text(const FormData_pg_attribute& column, const JsonbValue& value) {
  Oid input = InvalidOid;
  Oid parameter = InvalidOid;
  getTypeInputInfo(column.atttypid, &input, &parameter);
  return OidInputFunctionCall(input, text_in(value), parameter, column.atttypmod);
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

  JsonbParseState* in_json = nullptr;
  pushJsonbValue(&in_json, WJB_BEGIN_OBJECT, nullptr);
  for_each_member(&patch->root, [&](JsonbValue& name, JsonbValue& entry) {
    const auto [value, is_text] = read_patch_entry(entry);
    if (value->type != jbvNull && !is_text) {
      pushJsonbValue(&in_json, WJB_KEY, &name);
      pushJsonbValue(&in_json, WJB_VALUE, value);
    } else if (const int index = index_of(columns, string_of(name)); index >= 0) {
      nulls[index] = value->type == jbvNull;
      if (!nulls[index]) values[index] = from_text(*TupleDescAttr(columns, index), *value);
    }
  });
  return populate(HeapTupleGetDatum(heap_form_tuple(columns, values, nulls)),
                  JsonbValueToJsonb(pushJsonbValue(&in_json, WJB_END_OBJECT, nullptr)));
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
