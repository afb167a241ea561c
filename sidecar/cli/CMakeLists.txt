find_package(CLI11 REQUIRED)

add_executable(tupletrail command_line.cpp main.cpp man_page.cpp)
target_compile_definitions(tupletrail PRIVATE TUPLETRAIL_VERSION="${PROJECT_VERSION}")
target_link_libraries(tupletrail PRIVATE
  tupletrail_archive tupletrail_collect tupletrail_config_file tupletrail_doctor tupletrail_forward
  tupletrail_replay tupletrail_search tupletrail_serve tupletrail_status tupletrail_tail CLI11::CLI11)
set_target_properties(tupletrail PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
install(TARGETS tupletrail)

set(man_page "${CMAKE_CURRENT_BINARY_DIR}/tupletrail.1")
add_custom_command(TARGET tupletrail POST_BUILD COMMAND tupletrail --man-page > "${man_page}")
install(FILES "${man_page}" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
