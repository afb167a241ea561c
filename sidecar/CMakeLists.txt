find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(simdjson REQUIRED)
find_package(spdlog REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)
find_library(PG_QUERY_LIBRARY pg_query REQUIRED)
pkg_check_modules(others REQUIRED IMPORTED_TARGET GLOBAL
  cpp-httplib gmpxx libcurl libpq libsystemd prometheus-cpp-core pugixml rdkafka re2 yaml-cpp zlib)

file(GLOB migrations CONFIGURE_DEPENDS store/migrations/*.sql)
set(MIGRATIONS "")
foreach(migration IN LISTS migrations)
  cmake_path(GET migration STEM name)
  file(READ "${migration}" sql)
  string(APPEND MIGRATIONS "{\"${name}\", R\"migration(${sql})migration\"},\n")
endforeach()
configure_file(store/migrations.cpp.in migrations.cpp @ONLY)

add_subdirectory(serve/web)
set(extension "${PROJECT_SOURCE_DIR}/extension")
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/(web/.*|cli/main.cpp)$")
add_library(tupletrail_all STATIC ${sources} "${CMAKE_CURRENT_BINARY_DIR}/migrations.cpp"
  "${extension}/text/redact.cpp" "${extension}/text/sql_lexer.cpp")
target_compile_definitions(tupletrail_all PRIVATE TUPLETRAIL_VERSION="${PROJECT_VERSION}")
target_include_directories(tupletrail_all PRIVATE "${extension}")
target_link_libraries(tupletrail_all PUBLIC tupletrail_web fmt::fmt Threads::Threads CLI11::CLI11
  OpenSSL::SSL simdjson::simdjson spdlog::spdlog PkgConfig::others "${PG_QUERY_LIBRARY}")

add_executable(tupletrail cli/main.cpp)
target_link_libraries(tupletrail PRIVATE tupletrail_all)
set_target_properties(tupletrail PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
install(TARGETS tupletrail)

set(man_page "${CMAKE_CURRENT_BINARY_DIR}/tupletrail.1")
add_custom_command(TARGET tupletrail POST_BUILD COMMAND tupletrail --man-page > "${man_page}")
install(FILES "${man_page}" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
