find_package(GTest REQUIRED)

# tupletrail_unit_test(<name> SOURCES <files> LIBRARIES <targets>) builds the GoogleTest program
# <name>_test and registers it with ctest as <name>.
function(tupletrail_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${arg_LIBRARIES} GTest::gmock_main)
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
endfunction()

tupletrail_add_folders("${CMAKE_CURRENT_SOURCE_DIR}")
