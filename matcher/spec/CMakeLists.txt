nodefit_library(matcher_features PkgConfig::RE2)
