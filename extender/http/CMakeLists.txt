nodefit_library(extender_base Boost::headers OpenSSL::SSL)
