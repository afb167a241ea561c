find_package(nlohmann_json REQUIRED)
pkg_check_modules(archiving REQUIRED IMPORTED_TARGET pugixml zlib)

add_library(tupletrail_archive STATIC
  archive.cpp catalog.cpp duties.cpp events.cpp file.cpp folder.cpp gzip.cpp logs.cpp
  manifest.cpp restore.cpp s3.cpp signature.cpp verify.cpp)
target_link_libraries(tupletrail_archive
  PUBLIC tupletrail_config tupletrail_crypto tupletrail_http tupletrail_postgres
  PRIVATE tupletrail_notify tupletrail_replay tupletrail_store nlohmann_json::nlohmann_json
    PkgConfig::archiving)
