tupletrail_unit_test(archive
  SOURCES archive_test.cpp
  LIBRARIES tupletrail_archive tupletrail_config_file tupletrail_notify tupletrail_search)
