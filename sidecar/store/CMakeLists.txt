find_package(simdjson REQUIRED)

# Each migration becomes a raw string in the binary.
file(GLOB migrations CONFIGURE_DEPENDS migrations/*.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${migrations})
set(MIGRATIONS "")
foreach(migration IN LISTS migrations)
  cmake_path(GET migration STEM name)
  file(READ "${migration}" sql)
  string(APPEND MIGRATIONS "{\"${name}\", R\"migration(${sql})migration\"},\n")
endforeach()
configure_file(migrations.cpp.in migrations.cpp @ONLY)

add_library(tupletrail_store STATIC
  copy_rows.cpp dead_letters.cpp election.cpp formats.cpp offsets.cpp parts.cpp record.cpp
  session.cpp writer.cpp "${CMAKE_CURRENT_BINARY_DIR}/migrations.cpp")
target_link_libraries(tupletrail_store
  PUBLIC tupletrail_postgres Threads::Threads
  PRIVATE simdjson::simdjson)
