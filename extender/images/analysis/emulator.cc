#include "extender/images/analysis/emulator.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <initializer_list>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "extender/io/system/files.h"
#include "extender/io/system/subprocess.h"
#include "extender/registry/layers/scratch.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"

namespace nodefit::analysis {
namespace {

using matcher::CpuLevel;

constexpr int kNobody = 65534;
constexpr int kDidNotLoad = 127;
constexpr int kKilledBy = 128;  // An exit status is this plus the signal.

struct CpuModel {
  const char* name;
  CpuLevel level;
};

// Each is the last of its level, so that a program which needs only AES or F16C is not taken for
// one of the next. Denverton is an Atom, with MOVBE and SHA but no AVX. qemu has no AVX-512.
constexpr auto kCpuModels = std::to_array<CpuModel>({{"qemu64", CpuLevel::kBaseline},
                                                     {"Westmere", CpuLevel::kV2},
                                                     {"Denverton", CpuLevel::kV2},
                                                     {"IvyBridge", CpuLevel::kAvx},
                                                     {"Haswell", CpuLevel::kV3}});

absl::StatusOr<std::string> FindInstalled(const std::string& name, absl::string_view package) {
  for (const std::string& folder : SplitList(Environment("PATH"), ':')) {
    std::string path = absl::StrCat(folder, "/", name);
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  return absl::FailedPreconditionError(absl::StrCat(
      "--emulate needs ", name, ", which is not in PATH; install the package ", package));
}

// qemu's options for the program's environment, which must not reach qemu or its loader.
std::vector<std::string> GuestEnvironment(const entry_point::Invocation& invocation) {
  std::vector<std::string> options;
  // Only what it takes to start: other variables may hold a Pod's secrets.
  for (const char* name : {"PATH", "LD_LIBRARY_PATH", "LD_PRELOAD"}) {
    const std::string value = invocation.Variable(name).value_or("");
    // qemu would take a comma for the start of another variable.
    if (value.empty() || value.size() > layers::kMaxPathBytes || absl::StrContains(value, ','))
      continue;
    options.insert(options.end(), {"-E", absl::StrCat(name, "=", value)});
  }
  return options;
}

}  // namespace

absl::StatusOr<Emulator> Emulator::Find(const std::atomic<bool>* cancelled) {
  Emulator emulator;
  NODEFIT_ASSIGN_OR_RETURN(emulator.qemu_, FindInstalled("qemu-x86_64", "qemu-user"));
  NODEFIT_RETURN_IF_ERROR(FindInstalled("bwrap", "bubblewrap").status());
  NODEFIT_RETURN_IF_ERROR(FindInstalled("prlimit", "util-linux").status());
  NODEFIT_ASSIGN_OR_RETURN(const SubprocessResult listing, Run({.argv = {"ldd", emulator.qemu_}}));
  // Its lines read "libz.so.1 => /lib/libz.so.1 (0x7f00)", and the loader's has no arrow.
  for (const std::string& line : SplitList(listing.output, '\n')) {
    const std::vector<std::string> words = SplitList(line, ' ');
    if (words.size() == 4 && words[2][0] == '/') emulator.libraries_.push_back(words[2]);
    if (words[0][0] == '/') emulator.loader_ = words[0];
  }

  ScratchRoot root;
  NODEFIT_RETURN_IF_ERROR(root.Write(layers::FileTree(), cancelled));
  NODEFIT_ASSIGN_OR_RETURN(std::vector<std::string> argv,
                           emulator.Sandboxed(root, "/", {"--version"}));
  const absl::StatusOr<std::string> version =
      RunForOutput({.argv = std::move(argv), .cancelled = cancelled, .shows_errors = true});
  if (version.ok()) return emulator;
  return absl::FailedPreconditionError(absl::StrCat(
      "--emulate cannot isolate qemu here, so nothing was run. It needs bubblewrap 0.8 or later, "
      "user namespaces, and a TMPDIR that any user can reach (",
      version.status().message(), ")"));
}

absl::StatusOr<std::vector<std::string>> Emulator::Sandboxed(
    const ScratchRoot& root, const std::string& working_folder,
    const std::vector<std::string>& arguments) const {
  std::vector<std::string> argv;
  const auto add = [&](std::initializer_list<std::string> words) {
    argv.insert(argv.end(), words);
  };
  // In a user namespace that root has made, files still see root.
  if (geteuid() == 0) {
    if (chown(root.folder().c_str(), kNobody, kNobody) != 0) return layers::ScratchError(errno);
    add({"setpriv", absl::StrCat("--reuid=", kNobody), absl::StrCat("--regid=", kNobody),
         "--clear-groups"});
  }
  add({"prlimit", "--core=0", absl::StrCat("--data=", uint64_t{4} << 30)});
  add({"bwrap", "--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"});
  add({"--uid", absl::StrCat(kNobody), "--gid", absl::StrCat(kNobody)});
  add({"--die-with-parent", "--new-session", "--clearenv"});
  add({"--ro-bind", root.root(), "/", "--dev", "/dev", "--remount-ro", "/dev", "--proc", "/proc"});
  // A program that chooses its code by /proc/cpuinfo must not see this machine's CPU there.
  add({"--ro-bind", root.empty_file(), "/proc/cpuinfo"});
  const std::string own = kEmulatorFolder;
  add({"--size", absl::StrCat(64 << 20), "--tmpfs", own, "--ro-bind", qemu_, own + "/qemu"});
  add({"--setenv", "HOME", own, "--setenv", "TMPDIR", own, "--chdir", working_folder});
  for (const std::string& library : libraries_) {
    add({"--ro-bind", library, absl::StrCat(own, "/lib/", entry_point::BaseName(library))});
  }
  if (!loader_.empty()) {
    add({"--ro-bind", loader_, own + "/loader"});
    add({own + "/loader", "--inhibit-cache", "--library-path", own + "/lib"});
  }
  add({own + "/qemu"});
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  return argv;
}

absl::StatusOr<Emulation> Emulator::Try(const layers::FileTree& tree,
                                        const entry_point::Program& program,
                                        const std::atomic<bool>* cancelled) const {
  ScratchRoot root;
  NODEFIT_RETURN_IF_ERROR(root.Write(tree, cancelled));
  const entry_point::Invocation& invocation = program.invocation;
  const absl::StatusOr<layers::FoundFile> folder =
      tree.Find(invocation.working_folder.value_or("/"));
  const bool has_folder = folder.ok() && folder->file->kind == layers::FileKind::kFolder;

  std::vector<std::string> too_old;
  for (const CpuModel& model : kCpuModels) {
    std::vector<std::string> arguments = GuestEnvironment(invocation);
    arguments.insert(arguments.end(), {"-cpu", model.name, "-0", invocation.argv[0].value_or(""),
                                       program.file.path, "--version"});
    NODEFIT_ASSIGN_OR_RETURN(std::vector<std::string> argv,
                             Sandboxed(root, has_folder ? folder->path : "/", arguments));
    const absl::StatusOr<SubprocessResult> result =
        Run({.argv = std::move(argv), .timeout = kTimeLimit, .cancelled = cancelled});
    if (!result.ok() && !WasStoppedAtLimit(result.status())) return result.status();
    const int status = result.ok() ? result->exit_status : 0;
    if (status == kKilledBy + SIGILL) {
      too_old.emplace_back(model.name);
      continue;
    }
    // glibc refuses a CPU in this way, before any of the program's own code has run.
    if (status == kDidNotLoad && too_old.empty() && &model != &kCpuModels.back()) continue;
    const std::string outcome =
        result.ok() ? absl::StrCat("exits with status ", status) : "runs until it is stopped";
    const std::string account = absl::StrCat(
        "under emulation it ",
        too_old.empty()
            ? ""
            : "meets an illegal instruction on " + absl::StrJoin(too_old, " and ") + ", and ",
        outcome, " on ", model.name);
    // A program that crashes or does not load has not shown that this model is enough.
    return Emulation{!too_old.empty() && status < kDidNotLoad ? model.level : CpuLevel::kBaseline,
                     account};
  }
  return Emulation{.account =
                       "under emulation it meets an illegal instruction even on Haswell, "
                       "which confirms no level"};
}

}  // namespace nodefit::analysis
