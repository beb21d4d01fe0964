#pragma once

#include <vector>

#include "absl/strings/string_view.h"
#include "extender/images/entry_point/elf_files.h"
#include "extender/images/entry_point/entry_point.h"
#include "extender/images/entry_point/libraries.h"
#include "extender/registry/layers/file_tree.h"

// What a program may load once it runs, and just as well may not.
namespace nodefit::entry_point {

// Whether a file's name, as in libfaiss_avx2.so, shows that it is one of several builds among which
// something chooses.
bool IsBuildForOneCpu(absl::string_view path);

// The libraries that the program names and could open with dlopen(), and that `linked` lacks.
std::vector<LoadedFile> FindOpenedLibraries(const layers::FileTree& tree, const Program& program,
                                            const LoadedFiles& linked, ElfFiles& elf_files);

bool IsPython(const LoadedFiles& program);
// The extension modules of all of the image's Python packages, within a limit.
std::vector<layers::FoundFile> FindPythonModules(const layers::FileTree& tree,
                                                 const Invocation& invocation);

}  // namespace nodefit::entry_point
