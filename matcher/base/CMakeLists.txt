nodefit_library(abseil OpenSSL::Crypto)
