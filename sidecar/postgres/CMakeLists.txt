pkg_check_modules(libpq REQUIRED IMPORTED_TARGET libpq)

add_library(tupletrail_postgres STATIC connection.cpp extension_version.cpp outbox_reader.cpp)
target_link_libraries(tupletrail_postgres
  PUBLIC tupletrail_event tupletrail_process
  PRIVATE PkgConfig::libpq)
set_source_files_properties(extension_version.cpp PROPERTIES
  COMPILE_DEFINITIONS TUPLETRAIL_VERSION="${PROJECT_VERSION}")
