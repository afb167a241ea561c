#pragma once

#include "server.hpp"

namespace tupletrail {

// A type's output function, run under fixed settings whatever the session's are.
class TextForm {
 public:
  // Allocates in the current memory context.
  void init(Oid type);

  std::string_view of(Datum value);

 private:
  FmgrInfo output_;
  bool needs_lookups_;
};

}  // namespace tupletrail
