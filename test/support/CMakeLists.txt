nodefit_library(matcher GTest::gmock)
target_compile_options(test_support PRIVATE -O0)
target_compile_definitions(test_support PRIVATE NODEFIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
