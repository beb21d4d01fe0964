include(GoogleTest)

add_subdirectory(support)
add_subdirectory(fuzz)

# One test program for each source tree.
foreach(tree matcher extender)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${tree}/*.cc)
  add_executable(${tree}_test ${sources})
  nodefit_unite(${tree}_test)
  # Optimising test bodies doubles their compile time and gains nothing.
  target_compile_options(${tree}_test PRIVATE -O0)
  target_link_libraries(${tree}_test PRIVATE ${tree} test_support GTest::gmock_main)
  gtest_discover_tests(${tree}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES LABELS unit TIMEOUT 300)
endforeach()

# test/extender/serve/warm_call_test.cc counts the locks that a call takes.
target_link_options(extender_test PRIVATE LINKER:--wrap=pthread_mutex_lock)
if(NODEFIT_SANITIZE STREQUAL "thread")
  target_sources(nodefit PRIVATE extender/visible_status_refs.cc)
endif()

# Each Python file is one CTest test.
foreach(suite cli e2e)
  file(GLOB files CONFIGURE_DEPENDS ${suite}/test_*.py)
  foreach(file IN LISTS files)
    cmake_path(GET file STEM name)
    add_test(NAME ${suite}/${name} COMMAND ${NODEFIT_PYTHON} -m pytest --color=no ${file}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(${suite}/${name} PROPERTIES LABELS ${suite} TIMEOUT 900
                         SKIP_RETURN_CODE 77 ENVIRONMENT NODEFIT_BUILD=${PROJECT_BINARY_DIR})
  endforeach()
endforeach()
