nodefit_library(matcher_doc OpenSSL::Crypto Threads::Threads PkgConfig::ZSTD)
