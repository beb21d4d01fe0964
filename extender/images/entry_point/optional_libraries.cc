#include "extender/images/entry_point/optional_libraries.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace nodefit::entry_point {
namespace {

constexpr size_t kMaxPythonModules = 4096;

void CollectModules(const layers::File& folder, const std::string& path, bool in_packages,
                    std::vector<std::string>& paths) {
  for (const auto& [name, file] : folder.children) {
    if (paths.size() == kMaxPythonModules) return;
    if (file->kind == layers::FileKind::kFolder) {
      CollectModules(*file, absl::StrCat(path, "/", name),
                     in_packages || name == "site-packages" || name == "dist-packages", paths);
    } else if (in_packages && absl::EndsWith(name, ".so") && !IsBuildForOneCpu(name) &&
               (absl::StrContains(name, ".cpython-") || absl::StrContains(name, ".abi3."))) {
      paths.push_back(absl::StrCat(path, "/", name));
    }
  }
}

}  // namespace

bool IsBuildForOneCpu(absl::string_view path) {
  const std::string name = absl::AsciiStrToLower(BaseName(path));
  return std::ranges::any_of(
      std::initializer_list<absl::string_view>{"avx", "sse4", "ssse3", "fma", "haswell", "skylake",
                                               "64-v", "64_v"},
      [&name](absl::string_view mark) { return absl::StrContains(name, mark); });
}

std::vector<LoadedFile> FindOpenedLibraries(const layers::FileTree& tree, const Program& program,
                                            const LoadedFiles& linked, ElfFiles& elf_files) {
  matcher::ElfFacts as_if_linked = *linked.files[0].facts;
  std::vector<std::string> names = as_if_linked.opened;
  // Of several builds, the program takes the one that suits the CPU.
  if (names.empty() || std::ranges::any_of(names, IsBuildForOneCpu)) return {};
  as_if_linked.needed = std::move(names);
  std::vector<LoadedFile> opened = FindLibraries(tree, program, as_if_linked, elf_files).files;
  std::erase_if(opened, [&](const LoadedFile& each) {
    return std::ranges::any_of(
        linked.files, [&](const LoadedFile& known) { return known.file.file == each.file.file; });
  });
  return opened;
}

bool IsPython(const LoadedFiles& program) {
  return std::ranges::any_of(program.files, [](const LoadedFile& each) {
    const absl::string_view name = BaseName(each.file.path);
    return absl::StartsWith(name, "python") || absl::StartsWith(name, "libpython");
  });
}

std::vector<layers::FoundFile> FindPythonModules(const layers::FileTree& tree,
                                                 const Invocation& invocation) {
  std::vector<std::string> paths;
  CollectModules(tree.root(), "", /*in_packages=*/false, paths);
  std::vector<layers::FoundFile> modules;
  for (const std::string& path : paths) {
    if (absl::StatusOr<layers::FoundFile> found = invocation.Open(tree, path); found.ok())
      modules.push_back(*std::move(found));
  }
  return modules;
}

}  // namespace nodefit::entry_point
