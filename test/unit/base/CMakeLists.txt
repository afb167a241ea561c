tupletrail_unit_test(base SOURCES credentials_test.cpp json_test.cpp process_test.cpp quantity_test.cpp retry_test.cpp LIBRARIES tupletrail_base)
