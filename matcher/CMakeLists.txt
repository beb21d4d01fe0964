nodefit_library(abseil OpenSSL::Crypto yaml-cpp PkgConfig::RE2 PkgConfig::ZSTD ZLIB::ZLIB
                ${ZYDIS_LIBRARY})
