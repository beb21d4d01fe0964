# For /proc/config.gz.
find_package(ZLIB REQUIRED)
nodefit_library(extender_base matcher_catalog matcher_eval ZLIB::ZLIB)
