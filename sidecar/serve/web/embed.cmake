# Writes OUTPUT, the C++ source that defines what embedded.hpp declares, from the list FILES.
set(entries "")
foreach(file IN LISTS FILES)
  get_filename_component(name "${file}" NAME)
  file(READ "${file}" hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND entries "    {\"${name}\", \"${escaped}\"sv},\n")
endforeach()

file(WRITE "${OUTPUT}" "#include \"serve/web/embedded.hpp\"

using namespace std::string_view_literals;

std::span<const tupletrail::web::EmbeddedFile> tupletrail::web::embedded_files() {
  static constexpr EmbeddedFile files[] = {
${entries}  };
  return files;
}
")
