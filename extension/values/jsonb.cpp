#include "values/jsonb.hpp"

#include "values/scalars.hpp"

namespace tupletrail {
namespace {

void write_scalar(JsonBuffer& out, const JsonbValue& item) {
  switch (item.type) {
    case jbvString:
      out.append_string({item.val.string.val, static_cast<size_t>(item.val.string.len)});
      break;
    case jbvNumeric:
      write_numeric(out, NumericGetDatum(item.val.numeric));
      break;
    case jbvBool:
      out.append(item.val.boolean ? "true" : "false");
      break;
    default:
      out.append("null");
  }
}

}  // namespace

bool write_jsonb(JsonBuffer& out, Jsonb* value, int depth) {
  JsonbValue item;
  if (JsonbExtractScalar(&value->root, &item)) {
    write_scalar(out, item);
    return true;
  }
  JsonbIterator* iterator = JsonbIteratorInit(&value->root);
  for (JsonbIteratorToken token = JsonbIteratorNext(&iterator, &item, false); token != WJB_DONE;
       token = JsonbIteratorNext(&iterator, &item, false)) {
    if (token == WJB_BEGIN_ARRAY || token == WJB_BEGIN_OBJECT) {
      if (++depth > kMaxJsonDepth) return false;
      out.append(token == WJB_BEGIN_ARRAY ? '[' : '{');
      continue;
    }
    if (token == WJB_END_ARRAY || token == WJB_END_OBJECT) {
      --depth;
      out.close(token == WJB_END_ARRAY ? ']' : '}');
    } else {
      write_scalar(out, item);
    }
    out.append(token == WJB_KEY ? ':' : ',');
  }
  out.truncate(out.size() - 1);
  return true;
}

bool is_jsonb_null(Jsonb* value) {
  JsonbValue scalar;
  return JsonbExtractScalar(&value->root, &scalar) && scalar.type == jbvNull;
}

}  // namespace tupletrail
