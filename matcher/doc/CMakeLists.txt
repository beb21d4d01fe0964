nodefit_library(abseil yaml-cpp)
