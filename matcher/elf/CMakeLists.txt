nodefit_library(matcher_base PkgConfig::ZSTD ZLIB::ZLIB ${ZYDIS_LIBRARY})
