pkg_check_modules(re2 REQUIRED IMPORTED_TARGET GLOBAL re2)
pkg_check_modules(gmp REQUIRED IMPORTED_TARGET gmpxx)

add_library(tupletrail_checks STATIC check.cpp condition.cpp date_format.cpp measure.cpp verdict.cpp)
target_link_libraries(tupletrail_checks
  PRIVATE tupletrail_event tupletrail_process PkgConfig::re2 PkgConfig::gmp)
