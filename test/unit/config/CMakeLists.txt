tupletrail_unit_test(config SOURCES load_test.cpp manual_test.cpp
  LIBRARIES tupletrail_cli)
