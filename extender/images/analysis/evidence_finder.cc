#include "extender/images/analysis/evidence_finder.h"

#include <algorithm>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "extender/images/entry_point/entry_point.h"
#include "extender/images/entry_point/optional_libraries.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/elf/cpu_level.h"
#include "matcher/elf/elf.h"
#include "matcher/profile/machine.h"

namespace nodefit::analysis {
namespace {

using matcher::CpuLevel;
using matcher::CpuLevelName;

// Evidence that would be hard, were the file sure to be loaded.
Evidence HardIfCertain(const entry_point::Program& program, const entry_point::LoadedFile& loaded,
                       Demands demands, std::string reason) {
  if (!program.certain) {
    reason += "; a script starts it";
  } else if (!loaded.certain) {
    reason += "; the loader may take another file in its place";
  }
  return {program.certain && loaded.certain ? Strength::kHard : Strength::kHint, std::move(demands),
          Printable(loaded.file.path), std::move(reason)};
}

std::string TargetNames(absl::string_view kind, const std::vector<matcher::NvidiaTarget>& targets) {
  std::string names = targets.empty() ? "" : absl::StrCat(" ", kind);
  for (const matcher::NvidiaTarget& each : targets) absl::StrAppend(&names, " ", each.Name());
  return names;
}

Demands DemandsOf(const matcher::StatedBaseline& stated) {
  return {.level = stated.level, .arm64_atomics = stated.arm64_atomics};
}

// What a file says of itself counts as a hint at most, if nothing is sure to load it.
void AddOptionalEvidence(const std::string& path, const matcher::ElfFacts& facts, const char* doubt,
                         Findings& findings) {
  const auto add = [&](Demands demands, const std::string& reason) {
    if (!demands.empty())
      findings.Add({Strength::kHint, std::move(demands), Printable(path),
                    absl::StrCat(reason, "; ", doubt)});
  };
  add(DemandsOf(facts.stated), facts.stated.by + " has it test the CPU for that as it starts");
  add({.level = facts.isa_note}, absl::StrCat("its ISA note says ", CpuLevelName(facts.isa_note)));
}

void AddCpuEvidence(const entry_point::Program& program, const entry_point::LoadedFiles& all,
                    const entry_point::LoadedFile& loaded, Findings& findings) {
  const matcher::ElfFacts& facts = *loaded.facts;
  const auto add = [&](Demands demands, std::string reason) {
    findings.Add(HardIfCertain(program, loaded, std::move(demands), std::move(reason)));
  };
  if (facts.isa_note != CpuLevel::kBaseline) {
    const std::string says = absl::StrCat("its ISA note says ", CpuLevelName(facts.isa_note));
    if (all.glibc >= matcher::kFirstGlibcToEnforceIsaNotes) {
      add({.level = facts.isa_note}, says + ", which glibc's loader enforces");
    } else {
      findings.Add({Strength::kHint,
                    {.level = facts.isa_note},
                    Printable(loaded.file.path),
                    says + ", but no loader enforces that"});
    }
  }
  if (loaded.found_from_level != CpuLevel::kBaseline) {
    add({.level = loaded.found_from_level},
        absl::StrCat("the image has no copy of it for CPUs below ",
                     CpuLevelName(loaded.found_from_level)));
  }
  if (&loaded != &all.files[0] && !facts.stated.by.empty()) {
    AddOptionalEvidence(loaded.file.path, facts, "it may never be called", findings);
  } else if (Demands stated = DemandsOf(facts.stated); !stated.empty()) {
    add(std::move(stated), facts.stated.by + " has it test the CPU for that as it starts");
  }
  if (facts.go && facts.go->Level() != CpuLevel::kBaseline) {
    add({.level = facts.go->Level()}, "it was built with GOAMD64=" + Printable(facts.go->goamd64));
  }
  if (facts.go && facts.go->NeedsArm64Atomics()) {
    add({.arm64_atomics = true}, "it was built with GOARM64=" + Printable(facts.go->goarm64));
  }
}

void AddPageEvidence(const entry_point::Program& program, const entry_point::LoadedFile& loaded,
                     Findings& findings) {
  const uint32_t size = loaded.max_page_size;
  if (size == 0 || size == profile::kLargestPageSize) return;
  Evidence evidence = HardIfCertain(
      program, loaded, {.max_page_size = size},
      size == loaded.facts->max_page_size
          ? absl::StrCat("its segments are laid out for pages of at most ", size >> 10, " KiB")
          : absl::StrCat("its segments are aligned to ", size >> 10,
                         " KiB, and this glibc refuses that under larger pages"));
  if (loaded.only_preloaded) {
    evidence.strength = Strength::kHint;
    evidence.reason += "; the loader may go on without what it cannot preload";
  }
  findings.Add(std::move(evidence));
}

void AddDeviceEvidence(const entry_point::LoadedFile& loaded, Findings& findings) {
  const std::string path = Printable(loaded.file.path);
  const matcher::GpuTargets& gpu = loaded.facts->gpu;
  if (!gpu.sass.empty() || !gpu.ptx.empty()) {
    findings.Add(
        {Strength::kHint,
         {.sass = {gpu.sass.begin(), gpu.sass.end()}, .ptx = {gpu.ptx.begin(), gpu.ptx.end()}},
         path,
         Printable(absl::StrCat("it holds NVIDIA code:", TargetNames("SASS", gpu.sass),
                                TargetNames("PTX", gpu.ptx)))});
  }
  if (!gpu.amd.empty()) {
    findings.Note(absl::StrCat(path, " holds AMD GPU code for ",
                               Printable(absl::StrJoin(gpu.amd, " ")),
                               ", but no node label names those"));
  }
  if (absl::StartsWith(loaded.facts->soname, "librte_eal.")) {
    findings.Add({Strength::kPreference,
                  {.huge_pages = true},
                  path,
                  "DPDK uses huge pages unless it is told not to"});
  }
  if (absl::StartsWith(loaded.facts->soname, "libibverbs.")) {
    findings.Add({Strength::kPreference,
                  {.rdma = true},
                  path,
                  "this is RDMA's library, whose users can often fall back on TCP"});
  }
}

}  // namespace

absl::StatusOr<Findings> EvidenceFinder::Find(const entry_point::Invocation& invocation) {
  Findings findings;
  const entry_point::Startup startup = entry_point::FollowEntryPoint(tree_, invocation);
  if (!startup.programs.empty()) {
    findings.Note("runs " + absl::StrJoin(startup.programs, ", then ",
                                          [](std::string* out, const entry_point::Program& each) {
                                            out->append(Printable(each.file.path));
                                          }));
  }
  if (!startup.stopped_because.empty()) findings.Note("not followed: " + startup.stopped_because);
  for (const entry_point::Program& program : startup.programs) {
    const std::optional<entry_point::LoadedFiles> loaded = ExamineProgram(program, findings);
    if (IsCancelled()) return absl::CancelledError("interrupted");
    if (!loaded) break;
    // A script that could not be followed may well end in Python.
    if (&program == &startup.programs.back() &&
        (entry_point::IsPython(*loaded) || !startup.stopped_because.empty())) {
      ExaminePythonModules(program, findings);
    }
    if (options_.emulator != nullptr && &program == &startup.programs.back()) {
      NODEFIT_RETURN_IF_ERROR(Emulate(program, *loaded, findings));
    }
  }
  return findings;
}

std::optional<entry_point::LoadedFiles> EvidenceFinder::ExamineProgram(
    const entry_point::Program& program, Findings& findings) {
  const std::string path = Printable(program.file.path);
  Report(Activity::kReading, path);
  const absl::StatusOr<matcher::ElfFacts>& facts = elf_files_.Facts(*program.file.file);
  if (!facts.ok()) {
    findings.Note(absl::StrCat("not read: ", path, ": ", Printable(facts.status().message())));
    return std::nullopt;
  }
  const std::string& built_for = facts->architecture;
  const std::string& claimed = options_.architecture;
  if (options_.checks_architecture && !built_for.empty() &&
      (claimed.empty() || !profile::RunsNatively(claimed, built_for))) {
    findings.Add(HardIfCertain(program, {program.file}, {.architecture = built_for},
                               "its ELF header names that processor"));
  }
  if (claimed.empty() ? built_for != "amd64" && built_for != "arm64" : built_for != claimed) {
    findings.Note(absl::StrCat("not read: ", path, ": it is not built for ", claimed));
    return std::nullopt;
  }
  entry_point::LoadedFiles all = entry_point::FindLibraries(tree_, program, *facts, elf_files_);
  if (!all.missing.empty()) {
    findings.Note("not found in the image: " + Printable(absl::StrJoin(all.missing, ", ")));
  }
  if (all.reached_limit)
    findings.Note("the search for the libraries of " + path + " reached its limit");
  for (const entry_point::LoadedFile& loaded : all.files) {
    if (IsCancelled()) break;
    AddCpuEvidence(program, all, loaded, findings);
    AddPageEvidence(program, loaded, findings);
    AddDeviceEvidence(loaded, findings);
    for (const std::string& warning : loaded.facts->warnings) {
      findings.Note(absl::StrCat(Printable(loaded.file.path), ": ", Printable(warning)));
    }
    ScanCode(loaded.file, /*is_library=*/&loaded != &all.files[0], findings);
  }
  ExamineOpened(program, all, findings);
  return all;
}

void EvidenceFinder::ExamineOpened(const entry_point::Program& program,
                                   const entry_point::LoadedFiles& linked, Findings& findings) {
  constexpr const char* kDoubt = "the program names it, and may open it";
  for (const entry_point::LoadedFile& each :
       entry_point::FindOpenedLibraries(tree_, program, linked, elf_files_)) {
    if (IsCancelled()) return;
    AddOptionalEvidence(each.file.path, *each.facts, kDoubt, findings);
    Findings scanned;
    ScanCode(each.file, /*is_library=*/true, scanned);
    for (Evidence& evidence : scanned.evidence) {
      absl::StrAppend(&evidence.reason, "; ", kDoubt);
      findings.Add(std::move(evidence));
    }
  }
}

void EvidenceFinder::ExaminePythonModules(const entry_point::Program& program, Findings& findings) {
  const std::string& architecture = elf_files_.Facts(*program.file.file)->architecture;
  for (const layers::FoundFile& module :
       entry_point::FindPythonModules(tree_, program.invocation)) {
    if (IsCancelled()) return;
    const absl::StatusOr<matcher::ElfFacts>& facts = elf_files_.Facts(*module.file);
    if (facts.ok() && facts->architecture == architecture)
      AddOptionalEvidence(module.path, *facts, "Python may import it", findings);
  }
}

void EvidenceFinder::ScanCode(const layers::FoundFile& file, bool is_library, Findings& findings) {
  const std::string path = Printable(file.path);
  Report(Activity::kScanning, path);
  const absl::StatusOr<matcher::InstructionHint>& hint = elf_files_.Scan(*file.file);
  if (!hint.ok()) {
    findings.Note(absl::StrCat("not scanned: ", path, ": ", Printable(hint.status().message())));
  } else if (hint->level != CpuLevel::kBaseline &&
             !(is_library && hint->is_from_whole_file && entry_point::IsBuildForOneCpu(path))) {
    findings.Add({Strength::kHint, {.level = hint->level}, path, Printable(hint->evidence)});
  }
}

absl::Status EvidenceFinder::Emulate(const entry_point::Program& program,
                                     const entry_point::LoadedFiles& loaded, Findings& findings) {
  if (options_.architecture != "amd64") {
    findings.Note("not emulated: only x86-64 has levels to confirm");
    return absl::OkStatus();
  }
  const std::string path = Printable(program.file.path);
  Report(Activity::kEmulating, path);
  NODEFIT_ASSIGN_OR_RETURN(const Emulation emulation,
                           options_.emulator->Try(tree_, program, options_.cancelled));
  if (emulation.level == CpuLevel::kBaseline) {
    findings.Note(absl::StrCat(path, ": ", emulation.account));
  } else {
    // The emulated program sees the image's files, where the container may see a volume's.
    const bool same_files =
        loaded.missing.empty() &&
        std::all_of(loaded.files.begin(), loaded.files.end(),
                    [](const entry_point::LoadedFile& each) { return each.certain; });
    findings.Add(HardIfCertain(program, {program.file, nullptr, same_files},
                               {.level = emulation.level}, emulation.account));
  }
  return absl::OkStatus();
}

}  // namespace nodefit::analysis
