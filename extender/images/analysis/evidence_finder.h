#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "extender/images/analysis/emulator.h"
#include "extender/images/entry_point/elf_files.h"
#include "extender/images/entry_point/invocation.h"
#include "extender/images/entry_point/libraries.h"
#include "extender/registry/layers/file_tree.h"
#include "matcher/profile/evidence.h"

namespace nodefit::analysis {

using profile::Demands;
using profile::Evidence;
using profile::Findings;
using profile::Strength;

enum class Activity : uint8_t { kReading, kScanning, kEmulating };

// Gathers the evidence in the files of one platform's image, and judges its strength. Each file is
// read once, however many commands use it. Thread-compatible.
class EvidenceFinder {
 public:
  struct Options {
    // The one that the image claims. If it is empty, that of every program is evidence.
    std::string architecture;
    bool checks_architecture = true;  // Otherwise a program of another one is only noted.
    // Without one, none of the image's code is run. With one, the tree needs Keep::kEverything.
    const Emulator* emulator = nullptr;
    const std::atomic<bool>* cancelled = nullptr;
    std::function<void(Activity, const std::string& path)> on_file;  // May be empty.
  };

  // REQUIRES: `tree` and what `options` point to outlive this.
  EvidenceFinder(const layers::FileTree& tree, Options options)
      : tree_(tree), options_(std::move(options)) {}

  // What cannot be followed or read is a note. It fails only in emulation, or if it is cancelled.
  absl::StatusOr<Findings> Find(const entry_point::Invocation& invocation);

 private:
  bool IsCancelled() const { return options_.cancelled != nullptr && *options_.cancelled; }
  void Report(Activity activity, const std::string& path) const {
    if (options_.on_file) options_.on_file(activity, path);
  }
  // Returns what the program loads, or nothing if it could not run on this platform.
  std::optional<entry_point::LoadedFiles> ExamineProgram(const entry_point::Program& program,
                                                         Findings& findings);
  void ScanCode(const layers::FoundFile& file, bool is_library, Findings& findings);
  void ExamineOpened(const entry_point::Program& program, const entry_point::LoadedFiles& linked,
                     Findings& findings);
  void ExaminePythonModules(const entry_point::Program& program, Findings& findings);
  absl::Status Emulate(const entry_point::Program& program, const entry_point::LoadedFiles& loaded,
                       Findings& findings);

  const layers::FileTree& tree_;
  const Options options_;
  entry_point::ElfFiles elf_files_;
};

}  // namespace nodefit::analysis
