pkg_check_modules(libcurl REQUIRED IMPORTED_TARGET libcurl)

add_library(tupletrail_http STATIC client.cpp)
target_link_libraries(tupletrail_http PUBLIC tupletrail_process PRIVATE PkgConfig::libcurl)
