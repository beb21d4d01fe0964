#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "extender/images/analysis/emulator.h"
#include "extender/images/analysis/evidence.h"
#include "extender/images/entry_point/elf_files.h"
#include "extender/images/entry_point/invocation.h"
#include "extender/images/entry_point/libraries.h"
#include "extender/registry/layers/file_tree.h"

namespace nodefit::draft {

// Is told what is being done, in a line for a person.
using Progress = std::function<void(absl::string_view)>;

// Gathers the evidence in the files of one platform's image, and judges its strength. Each file is
// read once, however many commands use it. Thread-compatible.
class Examiner {
 public:
  // `architecture` is "amd64" or "arm64". Without an `emulator`, none of the image's code is run.
  // REQUIRES: `tree` and `emulator` outlive this. For emulation the tree has Keep::kEverything.
  Examiner(const layers::FileTree& tree, std::string architecture, const Emulator* emulator,
           Progress progress)
      : tree_(tree),
        architecture_(std::move(architecture)),
        emulator_(emulator),
        progress_(std::move(progress)) {}

  // What cannot be followed or read is a note. Only emulation can fail.
  absl::StatusOr<Findings> Examine(const entry_point::Invocation& invocation);

 private:
  // Returns what the program loads, or nothing if it could not run on this platform.
  std::optional<entry_point::LoadedFiles> ExamineProgram(const entry_point::Program& program,
                                                         Findings& findings);
  void ScanCode(const layers::FoundFile& file, Findings& findings);
  absl::Status Emulate(const entry_point::Program& program, const entry_point::LoadedFiles& loaded,
                       Findings& findings);

  const layers::FileTree& tree_;
  const std::string architecture_;
  const Emulator* const emulator_;
  const Progress progress_;
  entry_point::ElfFiles elf_files_;
};

}  // namespace nodefit::draft
