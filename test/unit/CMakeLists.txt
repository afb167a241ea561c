find_package(GTest REQUIRED)

# tupletrail_unit_test(<name> SOURCES <files> LIBRARIES <targets> [OPTIMIZED]) builds the GoogleTest program
# <name>_test and registers it with ctest as <name>.
function(tupletrail_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg OPTIMIZED "" "SOURCES;LIBRARIES")
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${arg_LIBRARIES} GTest::gmock_main)
  if(NOT arg_OPTIMIZED)
    target_compile_options(${name}_test PRIVATE -O0)
  endif()
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
endfunction()

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory("${folder}")
endforeach()
