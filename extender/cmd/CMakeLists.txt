file(GLOB sources CONFIGURE_DEPENDS *.cc)
file(GLOB libraries RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/matcher/*/CMakeLists.txt
     ${PROJECT_SOURCE_DIR}/extender/*/CMakeLists.txt)
list(TRANSFORM libraries REPLACE "^(.+)/(.+)/CMakeLists.txt$" "\\1_\\2")
list(REMOVE_ITEM libraries extender_cmd)
add_executable(nodefit ${sources})
target_link_libraries(nodefit PRIVATE ${libraries} CLI11::CLI11)
target_compile_definitions(nodefit PRIVATE NODEFIT_VERSION="${PROJECT_VERSION}")

# kubectl finds a plugin, and the program that completes it, by these names.
foreach(name kubectl-nodefit kubectl_complete-nodefit)
  file(CREATE_LINK nodefit ${PROJECT_BINARY_DIR}/${name} SYMBOLIC)
endforeach()
