tupletrail_unit_test(archive
  SOURCES archive_test.cpp
  LIBRARIES tupletrail_cli)
