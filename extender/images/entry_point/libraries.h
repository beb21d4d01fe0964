#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "extender/images/entry_point/elf_files.h"
#include "extender/images/entry_point/entry_point.h"
#include "extender/registry/layers/file_tree.h"
#include "matcher/elf/elf.h"

namespace nodefit::entry_point {

// For one program: how many files are followed, and how many paths are tried to find them.
inline constexpr size_t kMaxLibraries = 1024;
inline constexpr size_t kMaxLibraryLookUps = 200'000;

struct LoadedFile {
  layers::FoundFile file;
  const matcher::ElfFacts* facts;  // Owned by the ElfFiles.
  // False if a volume or a variable may make the loader take another file of that name.
  bool certain = true;
  // Set for a library that exists only under glibc-hwcaps/: the lowest level that has a copy. On an
  // older CPU the loader finds none.
  matcher::CpuLevel found_from_level = matcher::CpuLevel::kBaseline;
  // The largest page size with which what maps the file, the kernel or the loader, accepts it. As
  // in ElfFacts, 0 unless the file is for arm64.
  uint32_t max_page_size = 0;
  // Whether it is loaded only because of LD_PRELOAD or /etc/ld.so.preload.
  bool only_preloaded = false;
};

// What is mapped before a program's first instruction runs.
struct LoadedFiles {
  std::vector<LoadedFile> files;               // The program comes first.
  std::optional<matcher::GlibcVersion> glibc;  // Set if glibc's loader does the work.
  std::vector<std::string> missing;            // Names that lead to no usable file of the image.
  bool reached_limit = false;
};

// Finds the loader and the libraries of a program, preloaded ones included, as glibc or musl would.
// A copy under glibc-hwcaps/ counts only if there is no other, because the loader takes one only on
// a CPU that can run it.
// REQUIRES: `facts` are those of the program.
LoadedFiles FindLibraries(const layers::FileTree& tree, const Program& program,
                          const matcher::ElfFacts& facts, ElfFiles& elf_files);

}  // namespace nodefit::entry_point
