#pragma once

#include "server.hpp"

namespace tupletrail {

// Turns the values of events back into those of rows. make_patch.cpp says what a patch is.
class PatchApplier {
 public:
  // It lives in the current memory context.
  static PatchApplier* make(Oid row_type);

  // The row with the patch's columns replaced; no row stands for one of NULLs. A NULL is set
  // without a domain's checks, since it may stand for a value that was not recorded.
  Datum apply(NullableDatum row, Jsonb* patch);

 private:
  struct Input {
    Oid type;
    Oid parameter;
    bool is_json;
    FmgrInfo function;
  };

  Input& input_for(int index, Oid type);
  Datum apply_with(TupleDesc columns, NullableDatum row, Jsonb* patch);
  Datum populate(Datum row, Jsonb* values);

  Oid row_type_;
  bool needs_lookups_;
  FmgrInfo populate_;
  std::span<Input> inputs_;  // by column, each set up on first use
};

}  // namespace tupletrail
