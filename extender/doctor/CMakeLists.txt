nodefit_library(extender_cluster)

# The versions file is compiled in, so that `doctor` cannot disagree with the test matrix.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS kubernetes-versions.json)
file(READ kubernetes-versions.json versions)
file(CONFIGURE OUTPUT kubernetes-versions.inc CONTENT "R\"json(@versions@)json\"\n" @ONLY)
target_include_directories(extender_doctor PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
