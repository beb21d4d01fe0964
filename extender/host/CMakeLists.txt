# zlib is for /proc/config.gz.
nodefit_library(extender_base matcher_catalog matcher_eval ZLIB::ZLIB)
