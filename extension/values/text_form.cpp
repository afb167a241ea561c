#include "values/text_form.hpp"

#include "values/fixed_settings.hpp"

namespace tupletrail {

void TextForm::init(Oid type) {
  Oid function = InvalidOid;
  bool is_varlena = false;
  getTypeOutputInfo(type, &function, &is_varlena);
  fmgr_info(function, &output_);
  needs_lookups_ = text_needs_lookups(type);
}

std::string_view TextForm::of(Datum value) {
  return DatumGetCString(with_fixed_settings(
      needs_lookups_, [&] { return CStringGetDatum(OutputFunctionCall(&output_, value)); }));
}

}  // namespace tupletrail
