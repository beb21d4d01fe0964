#include "extender/images/entry_point/libraries.h"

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
#include "extender/images/entry_point/loader_config.h"
#include "matcher/elf/cpu_level.h"

namespace nodefit::entry_point {
namespace {

constexpr auto kHwcapsLevels =
    std::to_array({matcher::CpuLevel::kV2, matcher::CpuLevel::kV3, matcher::CpuLevel::kV4});

// Where glibc looks first, within each folder, on a CPU of this level.
std::string HwcapsPath(matcher::CpuLevel level, absl::string_view library) {
  return absl::StrCat("glibc-hwcaps/", matcher::CpuLevelName(level), "/", library);
}

bool UsesMusl(const matcher::ElfFacts& program) {
  return absl::StrContains(program.interpreter, "ld-musl");
}

// Loads breadth first, and each name once, as both loaders do.
class LibraryFinder {
 public:
  LibraryFinder(const layers::FileTree& tree, const Program& program,
                const matcher::ElfFacts& facts, ElfFiles& elf_files)
      : tree_(tree),
        invocation_(program.invocation),
        elf_files_(elf_files),
        architecture_(facts.architecture),
        musl_(UsesMusl(facts)),
        system_folders_(musl_ ? SystemFolders::OfMusl(tree, architecture_)
                              : SystemFolders::OfGlibc(tree, architecture_)) {
    Add({program.file, &facts}, {FolderName(program.file.path), 0});
  }

  LoadedFiles Find(const std::vector<std::string>& preloads) && {
    const std::string& interpreter = result_.files[0].facts->interpreter;
    if (!interpreter.empty()) Load(interpreter, 0);
    const size_t mapped_by_kernel = result_.files.size();
    LoadAll(preloads, 0, /*is_optional=*/true);
    for (size_t i = 0; i < result_.files.size(); ++i) LoadAll(result_.files[i].facts->needed, i);
    SetPageSizes(mapped_by_kernel);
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
    std::string name;  // From the folders that are searched.
    size_t needed_by;
    bool certain;
    matcher::CpuLevel level = matcher::CpuLevel::kBaseline;  // Of the glibc-hwcaps/ in `name`.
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

  // The first `mapped_by_kernel` files are the program and, if it was found, its loader.
  void SetPageSizes(size_t mapped_by_kernel) {
    const bool is_old = result_.glibc && *result_.glibc < matcher::kFirstGlibcToIgnoreAlignment;
    const bool checks_alignment =
        result_.files[mapped_by_kernel - 1].facts->checks_alignment.value_or(is_old);
    for (size_t i = 0; i < result_.files.size(); ++i) {
      LoadedFile& file = result_.files[i];
      file.max_page_size = checks_alignment && i >= mapped_by_kernel
                               ? file.facts->max_aligned_page_size
                               : file.facts->max_page_size;
    }
  }

  void LoadAll(const std::vector<std::string>& names, size_t needed_by, bool is_optional = false) {
    for (const std::string& name : names) {
      result_.reached_limit |= result_.files.size() + result_.missing.size() >= kMaxLibraries;
      if (result_.reached_limit) return;
      // musl's loader is its C library too.
      if (!musl_ || !absl::StartsWith(name, "libc.")) Load(name, needed_by, is_optional);
    }
  }

  // The loader goes on without an optional file, so one that only newer CPUs find asks for nothing.
  void Load(const std::string& name, size_t needed_by, bool is_optional = false) {
    if (!seen_names_.insert(name).second) return;
    Search search{name, needed_by, result_.files[needed_by].certain};
    const bool found = absl::StrContains(name, '/')
                           ? TryPath(name, needed_by, search)
                           : SearchFolders(search) || (!is_optional && SearchHwcaps(search));
    if (!found && is_optional) seen_names_.erase(name);
    if (!found && !result_.reached_limit) result_.missing.push_back(name);
  }

  // For a library that no folder holds itself. The copy for the oldest CPUs decides.
  bool SearchHwcaps(Search& search) {
    if (musl_ || architecture_ != "amd64") return false;
    const std::string library = search.name;
    for (const matcher::CpuLevel level : kHwcapsLevels) {
      search.name = HwcapsPath(level, library);
      search.level = level;
      if (SearchFolders(search)) return true;
    }
    return false;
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
    Add({*std::move(found), &*facts, search.certain, search.level},
        {FolderName(*path), search.needed_by});
    return true;
  }

  bool HasCopyForOlderCpus(const std::string& path, const matcher::ElfFacts& facts) const {
    return std::any_of(kHwcapsLevels.begin(), kHwcapsLevels.end(), [&](matcher::CpuLevel level) {
      return level < facts.isa_note &&
             invocation_
                 .Open(tree_,
                       absl::StrCat(FolderName(path), "/", HwcapsPath(level, BaseName(path))))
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
  LoadedFiles linked = LibraryFinder(tree, program, facts, elf_files).Find({});
  if (facts.interpreter.empty()) return linked;
  const std::vector<std::string> preloads = PreloadsOf(tree, program.invocation, UsesMusl(facts));
  if (preloads.empty()) return linked;
  // A preloaded file can take the place of a library, so the whole search is made again.
  LoadedFiles all = LibraryFinder(tree, program, facts, elf_files).Find(preloads);
  std::set<const layers::File*> linked_files;
  for (const LoadedFile& each : linked.files) linked_files.insert(each.file.file);
  for (LoadedFile& each : all.files) each.only_preloaded = !linked_files.contains(each.file.file);
  return all;
}

}  // namespace nodefit::entry_point
