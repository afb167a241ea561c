tupletrail_unit_test(commands
  SOURCES operator_test.cpp tail_test.cpp
  LIBRARIES tupletrail_cli)
