nodefit_library(matcher tar_reader Threads::Threads OpenSSL::SSL CURL::libcurl Boost::headers
                PkgConfig::PROMETHEUS PkgConfig::SECCOMP)

# The versions file is compiled in, so that `doctor` cannot disagree with the test matrix.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cli/doctor/kubernetes-versions.json)
file(READ cli/doctor/kubernetes-versions.json versions)
file(CONFIGURE OUTPUT kubernetes-versions.inc CONTENT "R\"json(@versions@)json\"\n" @ONLY)
target_include_directories(extender PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB sources CONFIGURE_DEPENDS cli/commands/*.cc)
add_executable(nodefit ${sources})
target_link_libraries(nodefit PRIVATE extender CLI11::CLI11)
target_compile_definitions(nodefit PRIVATE NODEFIT_VERSION="${PROJECT_VERSION}")

# kubectl finds a plugin, and the program that completes it, by these names.
foreach(name kubectl-nodefit kubectl_complete-nodefit)
  file(CREATE_LINK nodefit ${PROJECT_BINARY_DIR}/${name} SYMBOLIC)
endforeach()
