tupletrail_unit_test(forward
  SOURCES decisions_test.cpp formats_test.cpp succession_test.cpp
  LIBRARIES tupletrail_forward)
