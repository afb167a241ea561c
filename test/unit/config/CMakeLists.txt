tupletrail_unit_test(config SOURCES load_test.cpp manual_test.cpp quantity_test.cpp
  LIBRARIES tupletrail_all)
