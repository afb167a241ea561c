tupletrail_unit_test(collect SOURCES collect_test.cpp stall_test.cpp
  LIBRARIES tupletrail_cli)
