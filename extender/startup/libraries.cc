#include "extender/startup/libraries.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "extender/startup/loader_config.h"
#include "matcher/programs/cpu_level.h"

namespace nodefit::startup {
namespace {

// Loads breadth first, and each name once, as both loaders do.
class LibraryFinder {
 public:
  LibraryFinder(const layers::FileTree& tree, const Program& program,
                const matcher::ElfFacts& facts, ElfFiles& elf_files)
      : tree_(tree),
        invocation_(program.invocation),
        elf_files_(elf_files),
        architecture_(facts.architecture),
        musl_(absl::StrContains(facts.interpreter, "ld-musl")),
        system_folders_(musl_ ? SystemFolders::OfMusl(tree, architecture_)
                              : SystemFolders::OfGlibc(tree, architecture_)) {
    Add({program.file, &facts}, {FolderName(program.file.path), 0});
  }

  LoadedFiles Find() && {
    const std::string& interpreter = result_.files[0].facts->interpreter;
    if (!interpreter.empty()) Load(interpreter, 0);
    for (size_t i = 0; i < result_.files.size(); ++i) {
      for (const std::string& name : result_.files[i].facts->needed) {
        result_.reached_limit |= result_.files.size() + result_.missing.size() >= kMaxLibraries;
        if (result_.reached_limit) return std::move(result_);
        // musl's loader is its C library too.
        if (!musl_ || !absl::StartsWith(name, "libc.")) Load(name, i);
      }
    }
    return std::move(result_);
  }

 private:
  // How a file came to be loaded.
  struct Origin {
    std::string folder;  // What $ORIGIN stands for.
    size_t needed_by;
  };

  // The search for one name.
  struct Search {
    const std::string& name;
    size_t needed_by;
    bool certain;
  };

  void Add(LoadedFile file, Origin origin) {
    if (!seen_files_.insert(file.file.file).second) return;
    if (!file.facts->soname.empty()) seen_names_.insert(file.facts->soname);
    if (file.facts->soname == "libc.so.6" && !musl_ && !result_.files.empty()) {
      result_.glibc = file.facts->glibc;
    }
    result_.files.push_back(std::move(file));
    origins_.push_back(std::move(origin));
  }

  void Load(const std::string& name, size_t needed_by) {
    if (!seen_names_.insert(name).second) return;
    Search search{name, needed_by, result_.files[needed_by].certain};
    const bool found =
        absl::StrContains(name, '/') ? TryPath(name, needed_by, search) : SearchFolders(search);
    if (!found && !result_.reached_limit) result_.missing.push_back(name);
  }

  bool SearchFolders(Search& search) {
    const std::vector<std::string>& runpath = result_.files[search.needed_by].facts->runpath;
    if (musl_) {
      if (TryLibraryPath(search) || TryInherited(search)) return true;
    } else if ((runpath.empty() && TryInherited(search)) || TryLibraryPath(search) ||
               TryFolders(runpath, search.needed_by, search)) {
      return true;
    }
    return TryFolders(system_folders_.For(search.name), 0, search);
  }

  // The RPATH of each file from the one in need up to the program. musl inherits RUNPATH too.
  bool TryInherited(Search& search) {
    for (size_t i = search.needed_by;; i = origins_[i].needed_by) {
      const matcher::ElfFacts& facts = *result_.files[i].facts;
      if (facts.runpath.empty() && TryFolders(facts.rpath, i, search)) return true;
      if (musl_ && TryFolders(facts.runpath, i, search)) return true;
      if (i == 0) return false;
    }
  }

  bool TryLibraryPath(Search& search) {
    const Word path = invocation_.Variable("LD_LIBRARY_PATH");
    if (!path || path->size() > layers::kMaxPathBytes) {
      search.certain = false;
      return false;
    }
    return !path->empty() && TryFolders(absl::StrSplit(*path, absl::ByAnyChar(":;")), 0, search);
  }

  bool TryFolders(const std::vector<std::string>& folders, size_t owner, Search& search) {
    for (const std::string& folder : folders) {
      if (result_.reached_limit) break;
      if (TryPath(absl::StrCat(folder.empty() ? "." : folder, "/", search.name), owner, search)) {
        return true;
      }
    }
    return false;
  }

  // `owner` is the file that named the path.
  bool TryPath(const std::string& written, size_t owner, Search& search) {
    result_.reached_limit |= ++look_ups_ > kMaxLibraryLookUps;
    if (written.size() > layers::kMaxPathBytes) return false;
    const std::string& origin = origins_[owner].folder;
    Word path = absl::StrReplaceAll(written, {{"$ORIGIN", origin}, {"${ORIGIN}", origin}});
    // $PLATFORM depends on the CPU, and $LIB on how the loader was built.
    if (absl::StrContains(*path, '$')) path.reset();
    absl::StatusOr<layers::FoundFile> found = invocation_.Open(tree_, path);
    if (absl::IsUnknown(found.status())) search.certain = false;
    if (!found.ok()) return false;
    const absl::StatusOr<matcher::ElfFacts>& facts = elf_files_.Facts(*found->file);
    if (!facts.ok()) search.certain = false;
    if (!facts.ok() || facts->architecture != architecture_) return false;
    if (HasCopyForOlderCpus(*path, *facts)) search.certain = false;
    Add({*std::move(found), &*facts, search.certain}, {FolderName(*path), search.needed_by});
    return true;
  }

  bool HasCopyForOlderCpus(const std::string& path, const matcher::ElfFacts& facts) const {
    constexpr auto kLevels = std::to_array({matcher::CpuLevel::kV2, matcher::CpuLevel::kV3});
    return std::any_of(kLevels.begin(), kLevels.end(), [&](matcher::CpuLevel level) {
      return level < facts.isa_note &&
             invocation_
                 .Open(tree_, absl::StrCat(FolderName(path), "/glibc-hwcaps/",
                                           matcher::CpuLevelName(level), "/", BaseName(path)))
                 .ok();
    });
  }

  const layers::FileTree& tree_;
  const Invocation& invocation_;
  ElfFiles& elf_files_;
  const std::string architecture_;
  const bool musl_;
  const SystemFolders system_folders_;
  LoadedFiles result_;
  std::vector<Origin> origins_;  // Of each of result_.files.
  std::set<std::string> seen_names_;
  std::set<const layers::File*> seen_files_;
  size_t look_ups_ = 0;
};

}  // namespace

LoadedFiles FindLibraries(const layers::FileTree& tree, const Program& program,
                          const matcher::ElfFacts& facts, ElfFiles& elf_files) {
  return LibraryFinder(tree, program, facts, elf_files).Find();
}

}  // namespace nodefit::startup
