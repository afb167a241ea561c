tupletrail_unit_test(collect SOURCES collect_test.cpp
  LIBRARIES tupletrail_cli)
