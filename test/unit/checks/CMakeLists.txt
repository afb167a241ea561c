tupletrail_unit_test(checks SOURCES checks_test.cpp
  LIBRARIES tupletrail_cli)
