nodefit_library(matcher_base yaml-cpp)
