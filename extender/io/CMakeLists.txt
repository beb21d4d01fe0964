nodefit_library(matcher_doc Threads::Threads OpenSSL::SSL CURL::libcurl Boost::headers
                PkgConfig::PROMETHEUS PkgConfig::ZSTD)
