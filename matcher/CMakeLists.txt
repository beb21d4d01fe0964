nodefit_library(abseil OpenSSL::Crypto yaml-cpp PkgConfig::RE2 PkgConfig::ZSTD ZLIB::ZLIB
                Boost::headers ${ZYDIS_LIBRARY})
