nodefit_library(matcher_features matcher_template PkgConfig::RE2)
