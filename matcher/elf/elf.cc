#include "matcher/elf/elf.h"

#include <elf.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "matcher/base/status_macros.h"
#include "matcher/elf/amd_bundles.h"
#include "matcher/elf/elf_file.h"
#include "matcher/elf/isa_note.h"
#include "matcher/elf/limits.h"
#include "matcher/elf/nvidia_fatbins.h"

namespace nodefit::matcher {
namespace {

absl::string_view GoArchitecture(const ElfFile& file) {
  const bool wide = file.word_size() == 8;
  const bool little = file.order() == std::endian::little;
  switch (file.machine()) {
    case EM_X86_64:
      return wide && little ? "amd64" : "";
    case EM_386:
      return "386";
    case EM_AARCH64:
      return wide && little ? "arm64" : "";
    case EM_ARM:
      return little ? "arm" : "";
    case EM_PPC64:
      return little ? "ppc64le" : "ppc64";
    case EM_S390:
      return wide ? "s390x" : "";
    case EM_RISCV:
      return wide ? "riscv64" : "";
    case EM_LOONGARCH:
      return wide ? "loong64" : "";
    case EM_MIPS:
      if (wide) return little ? "mips64le" : "mips64";
      return little ? "mipsle" : "mips";
    default:
      return "";
  }
}

absl::StatusOr<std::string> InterpreterOf(const ElfFile& file) {
  const ElfFile::Segment* segment = file.FindSegment(PT_INTERP);
  if (segment == nullptr) return "";
  const auto path = file.TerminatedString(segment->bytes, 0, program_limits::kNameBytes);
  if (!path) {
    return absl::InvalidArgumentError(absl::StrCat("ELF interpreter: the path does not end within ",
                                                   program_limits::kNameBytes, " bytes"));
  }
  return std::string(*path);
}

absl::StatusOr<std::string> NameIn(const ElfFile& file, absl::string_view tag, uint64_t offset,
                                   size_t limit = program_limits::kNameBytes) {
  const auto name = file.DynamicString(offset, limit);
  if (!name) {
    return absl::InvalidArgumentError(absl::StrCat(
        "ELF ", tag, ": the text is outside the string table, or longer than ", limit, " bytes"));
  }
  return std::string(*name);
}

absl::StatusOr<std::vector<std::string>> SearchPath(const ElfFile& file, uint64_t tag,
                                                    absl::string_view tag_name) {
  const std::optional<uint64_t> offset = file.FindDynamic(tag);
  if (!offset) return std::vector<std::string>();
  NODEFIT_ASSIGN_OR_RETURN(const std::string path,
                           NameIn(file, tag_name, *offset, program_limits::kSearchPathBytes));
  std::vector<std::string> folders = absl::StrSplit(path, ':', absl::SkipEmpty());
  if (folders.size() > program_limits::kSearchFolders) {
    return absl::InvalidArgumentError(
        absl::StrCat("ELF ", tag_name, ": more than ", program_limits::kSearchFolders, " folders"));
  }
  return folders;
}

absl::Status ReadLinking(const ElfFile& file, ElfFacts& facts) {
  NODEFIT_ASSIGN_OR_RETURN(facts.interpreter, InterpreterOf(file));
  for (const auto& [tag, value] : file.dynamic()) {
    if (tag != DT_NEEDED) continue;
    if (facts.needed.size() == program_limits::kNeededLibraries) {
      return absl::InvalidArgumentError(absl::StrCat(
          "ELF DT_NEEDED: more than ", program_limits::kNeededLibraries, " libraries"));
    }
    NODEFIT_ASSIGN_OR_RETURN(facts.needed.emplace_back(), NameIn(file, "DT_NEEDED", value));
  }
  if (const auto offset = file.FindDynamic(DT_SONAME)) {
    NODEFIT_ASSIGN_OR_RETURN(facts.soname, NameIn(file, "DT_SONAME", *offset));
  }
  NODEFIT_ASSIGN_OR_RETURN(facts.rpath, SearchPath(file, DT_RPATH, "DT_RPATH"));
  NODEFIT_ASSIGN_OR_RETURN(facts.runpath, SearchPath(file, DT_RUNPATH, "DT_RUNPATH"));
  return absl::OkStatus();
}

// The release that a symbol version such as GLIBC_2.34 or GLIBC_2.2.5 names.
std::optional<GlibcVersion> GlibcReleaseOf(absl::string_view name) {
  if (!absl::ConsumePrefix(&name, "GLIBC_")) return std::nullopt;
  const std::vector<absl::string_view> parts = absl::StrSplit(name, absl::MaxSplits('.', 2));
  GlibcVersion version;
  if (parts.size() < 2 || !absl::SimpleAtoi(parts[0], &version.major) ||
      !absl::SimpleAtoi(parts[1], &version.minor)) {
    return std::nullopt;
  }
  return version;
}

// Other libraries, such as libm and libgcc_s, define GLIBC_ versions too.
bool IsNameOfGlibc(absl::string_view soname) {
  return soname == "libc.so.6" || absl::StartsWith(soname, "ld-linux") ||
         absl::StartsWith(soname, "ld64.so.") || soname == "ld.so.1";
}

absl::StatusOr<std::optional<GlibcVersion>> NewestGlibcDefined(const ElfFile& file) {
  std::optional<GlibcVersion> newest;
  const std::optional<uint64_t> first = file.FindDynamic(DT_VERDEF);
  if (!first) return newest;
  uint64_t address = *first;
  for (size_t count = 0; count < program_limits::kVersionDefinitions; ++count) {
    ByteReader definition = file.Reader(file.BytesAt(address));
    definition.Skip(offsetof(Elf64_Verdef, vd_aux));
    ByteReader names = file.Reader(file.BytesAt(address + definition.U32()));
    const uint32_t next = definition.U32();
    const uint32_t name_offset = names.U32();
    if (!definition.ok() || !names.ok()) {
      return absl::InvalidArgumentError("ELF DT_VERDEF: outside the loaded segments");
    }
    NODEFIT_ASSIGN_OR_RETURN(const std::string name, NameIn(file, "DT_VERDEF", name_offset));
    newest = std::max(newest, GlibcReleaseOf(name));
    if (next == 0) return newest;
    address += next;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("ELF DT_VERDEF: more than ", program_limits::kVersionDefinitions, " versions"));
}

uint32_t LargestPageSizeDividing(uint64_t number) {
  for (const uint32_t size : {65536, 16384}) {
    if (number % size == 0) return size;
  }
  return 4096;
}

// A segment can be mapped only if its address and its offset fall at the same place in a page.
void ReadPageSizes(const ElfFile& file, ElfFacts& facts) {
  uint64_t differences = 0;
  uint64_t alignments = 0;
  for (const ElfFile::Segment& segment : file.segments()) {
    if (segment.type != PT_LOAD) continue;
    alignments |= segment.alignment;
    if (!segment.bytes.empty()) differences |= segment.address - segment.offset;
  }
  facts.max_page_size = LargestPageSizeDividing(differences);
  facts.max_aligned_page_size = LargestPageSizeDividing(differences | alignments);
}

// The change that dropped the check on p_align put the second message in the place of the first.
std::optional<bool> LoaderChecksAlignment(absl::string_view loader) {
  constexpr size_t kSearchedBytes = 1 << 20;
  loader = loader.substr(0, kSearchedBytes);
  if (absl::StrContains(loader, "ELF load command alignment not page-aligned")) return true;
  if (absl::StrContains(loader, "ELF load command address/offset not page-aligned")) return false;
  return std::nullopt;
}

// Go's build info has a section of its own. Where the section table was stripped, it is looked for
// near the start of each writable segment, which is where Go's linker puts it.
absl::string_view GoBuildInfoOf(const ElfFile& file) {
  if (const ElfFile::Section* section = file.FindSection(".go.buildinfo")) return section->bytes;
  if (!file.sections().empty()) return {};
  constexpr size_t kSearchedBytes = 64 << 10;
  for (const ElfFile::Segment& segment : file.segments()) {
    if (segment.type != PT_LOAD || (segment.flags & PF_W) == 0) continue;
    file.meter().Touch(segment.bytes);
    const size_t start = segment.bytes.substr(0, kSearchedBytes).find(kGoBuildInfoMagic);
    if (start != absl::string_view::npos) return segment.bytes.substr(start);
  }
  return {};
}

std::vector<std::string> LibrariesNamedIn(absl::string_view constants) {
  const auto is_in_path = [](char byte) {
    return absl::ascii_isalnum(byte) || absl::StrContains("/._+-", byte);
  };
  std::vector<std::string> names;
  for (size_t at = constants.find(".so");
       at != absl::string_view::npos && names.size() < program_limits::kOpenedLibraries;
       at = constants.find(".so", at + 1)) {
    constexpr size_t kLongestName = 256;
    size_t start = at;
    while (start > 0 && at - start < kLongestName && is_in_path(constants[start - 1])) --start;
    const absl::string_view rest = constants.substr(at + 3, 16);
    const size_t end = rest.find_first_not_of(".0123456789");
    const bool stands_alone = (start == 0 || constants[start - 1] == 0) &&
                              end != absl::string_view::npos && rest[end] == 0;
    if (start != at && stands_alone)
      names.emplace_back(constants.substr(start, at + 3 + end - start));
  }
  return names;
}

// Reads what no loader does, and so cannot make the file invalid.
void ReadEmbeddedData(const ElfFile& file, ElfFacts& facts) {
  const auto keep = [&facts](absl::string_view part, auto result, auto& field) {
    if (result.ok()) {
      field = *std::move(result);
    } else {
      facts.warnings.push_back(absl::StrCat(part, " was passed over: ", result.status().message()));
    }
  };
  facts.stated = ReadStatedBaseline(file);
  if (const ElfFile::Section* section = file.FindSection(".rodata");
      section != nullptr && !facts.interpreter.empty() && file.NamesSymbol("dlopen")) {
    facts.opened = LibrariesNamedIn(SearchedPartOf(section->bytes));
  }
  if (const absl::string_view info = GoBuildInfoOf(file); !info.empty()) {
    keep("Go's build info", ParseGoBuildInfo(info), facts.go);
  }
  if (const ElfFile::Section* section = file.FindSection(".nv_fatbin")) {
    keep("section .nv_fatbin", ReadNvidiaFatbins(section->bytes, file.meter()), facts.gpu);
  }
  if (const ElfFile::Section* section = file.FindSection(".hip_fatbin")) {
    keep("section .hip_fatbin", ReadAmdBundles(section->bytes, file.meter()), facts.gpu.amd);
  }
}

}  // namespace

bool IsElf(absl::string_view bytes) { return absl::StartsWith(bytes, ELFMAG); }

absl::StatusOr<ElfFacts> ReadElf(absl::string_view bytes, const ProgressCallback& progress) {
  ProgressMeter meter(progress);
  NODEFIT_ASSIGN_OR_RETURN(const ElfFile file, ElfFile::Parse(bytes, meter));
  ElfFacts facts;
  facts.architecture = std::string(GoArchitecture(file));
  NODEFIT_RETURN_IF_ERROR(ReadLinking(file, facts));
  if (IsNameOfGlibc(facts.soname)) {
    NODEFIT_ASSIGN_OR_RETURN(facts.glibc, NewestGlibcDefined(file));
  }
  if (facts.architecture == "amd64") {
    NODEFIT_ASSIGN_OR_RETURN(facts.isa_note, ReadIsaNote(file));
  }
  if (facts.architecture == "arm64") {
    ReadPageSizes(file, facts);
    if (absl::StartsWith(facts.soname, "ld-linux")) {
      facts.checks_alignment = LoaderChecksAlignment(bytes);
    }
  }
  ReadEmbeddedData(file, facts);
  return facts;
}

}  // namespace nodefit::matcher
