#pragma once

#include <cstddef>

// The bounds on what one file may cost, whatever its bytes are.
namespace nodefit::matcher::program_limits {

// A file past one of these is refused.
inline constexpr size_t kSegments = 1024;
inline constexpr size_t kDynamicEntries = 8192;
inline constexpr size_t kNeededLibraries = 1024;
inline constexpr size_t kSearchFolders = 1024;
inline constexpr size_t kNameBytes = 4096;
inline constexpr size_t kSearchPathBytes = 64 << 10;
inline constexpr size_t kVersionDefinitions = 4096;
inline constexpr size_t kNotes = 4096;

// Go or GPU data past one of these is passed over, with a warning.
inline constexpr size_t kGoBuildInfoBytes = 4 << 20;
inline constexpr size_t kGpuEntries = 1 << 20;
inline constexpr size_t kGpuTargets = 256;
inline constexpr size_t kBundleHeaderBytes = 16 << 10;
inline constexpr size_t kCompressedBundles = 16 << 10;
// The base 2 logarithm of the history that decompressing a bundle may reserve. Only the first block
// is decompressed, so little of it is ever touched.
inline constexpr int kBundleWindowLog = 27;

// A search for a text looks no further than these.
inline constexpr size_t kSearchedBytes = 16 << 20;  // Of one section.
inline constexpr size_t kOpenedLibraries = 32;

// The instruction scan refuses a file past one of these.
inline constexpr size_t kFunctions = 2 << 20;
inline constexpr size_t kRelocations = 16 << 20;
inline constexpr size_t kInitializers = 64 << 10;

// The instruction scan looks no further than these, which can only hide a need.
inline constexpr size_t kSweptBytes = 64 << 20;      // Searched for calls, to find functions.
inline constexpr size_t kSampledBytes = 16 << 20;    // Decoded to judge plain functions.
inline constexpr size_t kFunctionBytes = 256 << 10;  // Of one plain function.
inline constexpr size_t kPathSteps = 2 << 20;        // Instructions followed along all paths.
inline constexpr size_t kCallDepth = 128;

}  // namespace nodefit::matcher::program_limits
