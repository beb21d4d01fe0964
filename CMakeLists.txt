cmake_minimum_required(VERSION 3.25)
project(nodefit VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "kube-scheduler extender that places Pods by what their images need")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

set(NODEFIT_TESTS AUTO CACHE STRING
    "Build the tests and benchmarks: ON, OFF, or AUTO for when their packages are installed")
option(NODEFIT_WERROR "Treat compiler warnings as errors" OFF)
option(NODEFIT_FUZZ "Link the fuzz targets with libFuzzer; needs Clang" OFF)
option(NODEFIT_UNITE_TREES
       "In a unity build, compile each tree as a few files: faster whole, slower after an edit" OFF)
set(NODEFIT_SANITIZE "" CACHE STRING "Value for Clang's -fsanitize=, such as address,undefined")

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -fstack-protector-strong)
# Full RELRO: every symbol is bound at start, and the table of their addresses is then read-only.
add_link_options(LINKER:-z,relro,-z,now)
# glibc checks buffer sizes only in optimised code, and its checks would hide calls from a sanitizer.
if(NOT NODEFIT_SANITIZE)
  add_compile_options(
    "$<$<CONFIG:Release,RelWithDebInfo,MinSizeRel>:-U_FORTIFY_SOURCE;-D_FORTIFY_SOURCE=2>")
endif()
if(NODEFIT_WERROR)
  add_compile_options(-Werror)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports these inside std::string and std::optional, for correct code.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
endif()
if(NODEFIT_SANITIZE)
  add_compile_options(-fsanitize=${NODEFIT_SANITIZE} -fno-sanitize-recover=all
                      -fsanitize-ignorelist=${PROJECT_SOURCE_DIR}/third_party/sanitizer-ignorelist.txt
                      -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${NODEFIT_SANITIZE})
endif()

include(third_party/packages.cmake)
include_directories(${PROJECT_SOURCE_DIR})

# In a unity build, has each folder of the target's sources compiled as one file.
function(nodefit_unite target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${folder})
    string(MAKE_C_IDENTIFIER ${folder} group)
    # Beast and libcurl bring macros and headers that no other folder should see.
    if(NODEFIT_UNITE_TREES AND folder MATCHES "extender/io/")
      set(group io)
    elseif(NODEFIT_UNITE_TREES)
      set(group all)
    endif()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Makes the sources in and below the current folder a library named after its path (test/support is
# test_support) that links the libraries given as arguments.
function(nodefit_library)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(REPLACE "/" "_" name ${folder})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "(_main|/cli/commands/[a-z_]+)\\.cc$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
  nodefit_unite(${name})
endfunction()

add_subdirectory(matcher)
add_subdirectory(extender)
add_subdirectory(manifests)
# The image's build context has neither.
if(with_tests AND EXISTS ${PROJECT_SOURCE_DIR}/test/CMakeLists.txt)
  enable_testing()
  add_subdirectory(bench)
  add_subdirectory(test)
endif()
