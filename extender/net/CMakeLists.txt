nodefit_library(extender_base CURL::libcurl)
