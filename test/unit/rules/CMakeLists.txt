tupletrail_unit_test(rules SOURCES rules_test.cpp LIBRARIES tupletrail_cli)
