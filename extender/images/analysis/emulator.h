#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "extender/images/analysis/scratch_root.h"
#include "extender/images/entry_point/entry_point.h"
#include "extender/registry/layers/file_tree.h"
#include "matcher/elf/cpu_level.h"

namespace nodefit::analysis {

struct Emulation {
  // Above kBaseline only if the program met an illegal instruction on one CPU and not on the next.
  matcher::CpuLevel level = matcher::CpuLevel::kBaseline;
  std::string account;  // What happened, as a clause about the program.
};

// Runs an image's x86-64 program under qemu-user, on one CPU model after another. qemu is no
// sandbox, so bubblewrap confines it: no network, no privileges, no files but the image's, which
// are read-only. This is the only place where nodefit runs an image's code.
class Emulator {
 public:
  static constexpr absl::Duration kTimeLimit = absl::Seconds(15);  // For each CPU model.

  // FailedPrecondition, saying what to do, unless qemu is installed and starts in the sandbox.
  static absl::StatusOr<Emulator> Find(const std::atomic<bool>* cancelled);

  // Runs `program` with the one argument --version. Thread-safe.
  absl::StatusOr<Emulation> Try(const layers::FileTree& tree, const entry_point::Program& program,
                                const std::atomic<bool>* cancelled) const;

 private:
  Emulator() = default;

  // The command that runs qemu with `arguments` in the sandbox.
  absl::StatusOr<std::vector<std::string>> Sandboxed(
      const ScratchRoot& root, const std::string& working_folder,
      const std::vector<std::string>& arguments) const;

  std::string qemu_;
  // The files of this machine that qemu needs, as ldd lists them. Both are empty if it is static.
  std::string loader_;
  std::vector<std::string> libraries_;
};

}  // namespace nodefit::analysis
