tupletrail_unit_test(shape SOURCES debezium_test.cpp protobuf_test.cpp LIBRARIES tupletrail_all)
