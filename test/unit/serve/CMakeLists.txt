tupletrail_unit_test(serve SOURCES serve_test.cpp LIBRARIES tupletrail_serve)
