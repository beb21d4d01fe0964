# Without NODEFIT_FUZZ the targets are only compiled, so that they keep up with the code.
file(GLOB sources CONFIGURE_DEPENDS *_fuzz.cc)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  if(NODEFIT_FUZZ)
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT ${source})
    target_compile_options(${name} PRIVATE -O0)
  endif()
  target_link_libraries(${name} PRIVATE extender_admission extender_doctor extender_draft
                        extender_host extender_rollout extender_verbs matcher_lint matcher_programs)
  list(APPEND targets ${name})
endforeach()
add_custom_target(fuzzers DEPENDS ${targets})

if(NODEFIT_FUZZ)
  target_compile_options(matcher_doc PRIVATE
                         -fsanitize-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/ignorelist.txt)
endif()
