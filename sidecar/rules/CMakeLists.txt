# libpg_query exports the server's own symbols, so it must never be linked into the extension.
find_library(PG_QUERY_LIBRARY pg_query REQUIRED)

# A rule's example statement loses its literals by the code that the extension uses.
set(extension "${PROJECT_SOURCE_DIR}/extension")
add_library(tupletrail_rules STATIC
  judge.cpp origin.cpp router.cpp rule_book.cpp statement.cpp
  "${extension}/text/redact.cpp" "${extension}/text/sql_lexer.cpp")
target_include_directories(tupletrail_rules PRIVATE "${extension}")
target_link_libraries(tupletrail_rules
  PUBLIC tupletrail_event
  PRIVATE tupletrail_process "${PG_QUERY_LIBRARY}")
