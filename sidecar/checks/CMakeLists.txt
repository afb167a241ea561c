pkg_check_modules(re2 REQUIRED IMPORTED_TARGET GLOBAL re2)
pkg_check_modules(gmp REQUIRED IMPORTED_TARGET gmpxx)

# What a check is, and the decision on a change. The configuration's reader needs only this.
add_library(tupletrail_check_rules STATIC
  check.cpp condition.cpp date_format.cpp measure.cpp verdict.cpp)
target_link_libraries(tupletrail_check_rules
  PRIVATE tupletrail_config tupletrail_event PkgConfig::re2 PkgConfig::gmp)

add_library(tupletrail_checks STATIC
  change_duty.cpp change_reader.cpp duties.cpp notice_duty.cpp queries.cpp registry.cpp run.cpp
  schedule_duty.cpp)
target_link_libraries(tupletrail_checks
  PUBLIC tupletrail_check_rules tupletrail_postgres
  PRIVATE tupletrail_config tupletrail_event tupletrail_notify Threads::Threads)
