pkg_check_modules(libpq REQUIRED IMPORTED_TARGET libpq)

add_library(tupletrail_postgres STATIC connection.cpp outbox_reader.cpp)
target_link_libraries(tupletrail_postgres
  PUBLIC tupletrail_event tupletrail_process
  PRIVATE PkgConfig::libpq)
