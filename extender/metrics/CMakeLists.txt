nodefit_library(extender_base PkgConfig::PROMETHEUS)
