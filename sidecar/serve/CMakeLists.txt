find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)

add_library(tupletrail_serve STATIC
  backend.cpp bodies.cpp event_routes.cpp listener.cpp metrics.cpp other_routes.cpp pool.cpp
  routes.cpp serve.cpp service.cpp token_command.cpp)
target_compile_definitions(tupletrail_serve PRIVATE TUPLETRAIL_VERSION="${PROJECT_VERSION}")
target_link_libraries(tupletrail_serve
  PUBLIC tupletrail_auth
  PRIVATE tupletrail_http tupletrail_monitor tupletrail_search tupletrail_store tupletrail_web
    nlohmann_json::nlohmann_json OpenSSL::SSL PkgConfig::httplib PkgConfig::prometheus)
