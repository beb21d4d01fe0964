#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/elf/cpu_level.h"
#include "matcher/elf/go_build.h"
#include "matcher/elf/gpu_targets.h"
#include "matcher/elf/progress.h"
#include "matcher/elf/stated_baseline.h"

namespace nodefit::matcher {

// A release of the GNU C library, such as 2.34.
struct GlibcVersion {
  int major = 0;
  int minor = 0;

  friend auto operator<=>(const GlibcVersion&, const GlibcVersion&) = default;
};

// The first release whose loader refuses a file if the CPU lacks the level in its ISA note.
inline constexpr GlibcVersion kFirstGlibcToEnforceIsaNotes{2, 33};
// The first release whose loader takes a library whose segments' p_align is less than a page.
inline constexpr GlibcVersion kFirstGlibcToIgnoreAlignment{2, 35};

// What the headers, notes and tables of a program or a shared library say. The strings come from
// the file, so pass them through Printable() before showing them.
struct ElfFacts {
  // As Go and OCI name it, such as "amd64" or "arm64". Empty for a machine that has no such name.
  std::string architecture;

  // The path of the dynamic loader, or empty.
  std::string interpreter;
  // The libraries that the loader must find (DT_NEEDED), in order.
  std::vector<std::string> needed;
  std::string soname;
  // Where to look for them, split at colons. `$ORIGIN` and its kin are not expanded. The loader
  // ignores `rpath` if there is a `runpath`.
  std::vector<std::string> rpath;
  std::vector<std::string> runpath;

  // The level that the file's ISA note says it needs. kBaseline, with or without a note, proves
  // nothing. Only glibc's loader enforces the note.
  CpuLevel isa_note = CpuLevel::kBaseline;
  // Set if this file is glibc's libc.so.6 or its loader: the newest symbol version that it defines.
  // A release that added no symbol to the file defines none, so the true release may be later. Ask
  // libc.so.6, to which nearly every release adds some.
  std::optional<GlibcVersion> glibc;

  // Set if Go 1.18 or later built the file.
  std::optional<GoBuild> go;

  // For an arm64 file, the largest of the page sizes 4096, 16384 and 65536 with which its segments
  // can be mapped. For any other file, 0.
  uint32_t max_page_size = 0;
  // The same under a loader that also refuses a segment whose p_align is less than a page.
  uint32_t max_aligned_page_size = 0;
  // Set if this file is glibc's loader for arm64, and its messages show whether it is such a one.
  // That tells more than its release, to which a distribution may have added later changes.
  std::optional<bool> checks_alignment;

  GpuTargets gpu;
  StatedBaseline stated;
  // For a program that calls dlopen(): the names of libraries among its constants, within a limit.
  std::vector<std::string> opened;

  // Sentences about damaged Go or GPU data, which was passed over since the file runs regardless.
  std::vector<std::string> warnings;
};

// Whether `bytes`, of which the first four are enough, start as an ELF file does.
bool IsElf(absl::string_view bytes);

// Reads an ELF program or shared library of any architecture. Decodes no instructions, so it is
// fast. `bytes` may be hostile; the result keeps no reference to them. Returns InvalidArgument,
// naming the part at fault, for any other kind of file, a damaged one, or one past limits.h.
absl::StatusOr<ElfFacts> ReadElf(absl::string_view bytes, const ProgressCallback& progress = {});

}  // namespace nodefit::matcher
