#include "extender/io/system/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

#include <algorithm>
#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "extender/io/system/pacing.h"
#include "matcher/base/status_macros.h"

namespace nodefit {
namespace {

constexpr size_t kMaxInputBytes = 4096;  // Every pipe takes this much without a reader.
constexpr size_t kMaxOutputBytes = size_t{1} << 20;
constexpr absl::string_view kProgramMissingTag = "nodefit.io/program-missing";
constexpr absl::string_view kStoppedAtLimitTag = "nodefit.io/stopped-at-limit";

class Pipe {
 public:
  Pipe() { ok_ = pipe2(ends_.data(), O_CLOEXEC) == 0; }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe() {
    CloseWriter();
    if (ok_) close(reader());
  }

  bool ok() const { return ok_; }
  int reader() const { return ends_[0]; }
  int writer() const { return ends_[1]; }
  void CloseWriter() {
    if (writer() >= 0) close(std::exchange(ends_[1], -1));
  }

 private:
  std::array<int, 2> ends_ = {-1, -1};
  bool ok_;
};

std::vector<char*> Pointers(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Returns 0 or an errno value.
int Spawn(const Subprocess& process, int input, int output, pid_t& child) {
  std::vector<std::string> variables;
  for (char** entry = environ; process.inherits_environment && *entry != nullptr; ++entry) {
    const std::string variable = *entry;
    if (!process.environment.contains(variable.substr(0, variable.find('=')))) {
      variables.push_back(variable);
    }
  }
  for (const auto& [name, value] : process.environment) {
    variables.push_back(absl::StrCat(name, "=", value));
  }

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  if (!process.shares_input) posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  if (!process.shows_errors) {
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  }
  // They go by way of numbers above all that are involved, so that none replaces another.
  const int count = static_cast<int>(process.descriptors.size());
  constexpr int kFirst = STDERR_FILENO + 1;
  int spare = kFirst + count;
  for (const int each : process.descriptors) spare = std::max(spare, each + 1);
  for (int i = 0; i < count; ++i)
    posix_spawn_file_actions_adddup2(&files, process.descriptors[i], spare + i);
  for (int i = 0; i < count; ++i) posix_spawn_file_actions_adddup2(&files, spare + i, kFirst + i);
  posix_spawn_file_actions_addclosefrom_np(&files, kFirst + count);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGPIPE);
  sigaddset(&signals, SIGXFSZ);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  constexpr short kResetSignals = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF;
  constexpr short kInOwnGroup = kResetSignals | POSIX_SPAWN_SETPGROUP;
  posix_spawnattr_setflags(&attributes, process.in_foreground ? kResetSignals : kInOwnGroup);
  std::vector<std::string> argv = process.argv;
  const int error = posix_spawnp(&child, argv[0].c_str(), &files, &attributes,
                                 Pointers(argv).data(), Pointers(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

}  // namespace

absl::StatusOr<SubprocessResult> Run(const Subprocess& process) {
  const auto failure = [&](absl::string_view cause) {
    return absl::UnavailableError(absl::StrCat(process.argv[0], ": ", cause));
  };
  const auto stopped = [&](absl::string_view cause) {
    absl::Status status = failure(cause);
    status.SetPayload(kStoppedAtLimitTag, {});
    return status;
  };
  Pipe input;
  Pipe output;
  if (!input.ok() || !output.ok() || process.input.size() > kMaxInputBytes ||
      write(input.writer(), process.input.data(), process.input.size()) < 0) {
    return failure("cannot pass it its input");
  }
  input.CloseWriter();
  pid_t child = 0;
  if (const int error = Spawn(process, input.reader(), output.writer(), child); error != 0) {
    absl::Status status = failure(std::generic_category().message(error));
    if (error == ENOENT) status.SetPayload(kProgramMissingTag, {});
    return status;
  }
  output.CloseWriter();
  absl::Cleanup killer = [child, &process] {
    kill(process.in_foreground ? child : -child, SIGKILL);
    waitpid(child, nullptr, 0);
  };

  std::string text;
  bool exited = false;
  int status = 0;
  // The end of the output cannot be waited for: a helper may leave an agent behind that holds it.
  for (const absl::Time deadline = SteadyNow() + process.timeout; SteadyNow() < deadline;) {
    if (process.cancelled != nullptr && *process.cancelled) return failure("cancelled");
    pollfd readable{output.reader(), POLLIN, 0};
    std::array<char, 16384> block;
    const ssize_t count = poll(&readable, 1, exited ? 0 : 20) > 0
                              ? read(output.reader(), block.data(), block.size())
                              : 0;
    if (count > 0) {
      text.append(block.data(), count);
      if (text.size() > kMaxOutputBytes) return stopped("it printed more than the limit of 1 MiB");
    } else if (exited) {
      std::move(killer).Cancel();
      return SubprocessResult{WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                              text};
    } else if (exited = waitpid(child, &status, WNOHANG) == child; !exited) {
      absl::SleepFor(absl::Milliseconds(1));
    }
  }
  return stopped(absl::StrCat("no answer within ", absl::FormatDuration(process.timeout)));
}

bool IsProgramMissing(const absl::Status& status) {
  return status.GetPayload(kProgramMissingTag).has_value();
}

bool WasStoppedAtLimit(const absl::Status& status) {
  return status.GetPayload(kStoppedAtLimitTag).has_value();
}

absl::StatusOr<std::string> RunForOutput(const Subprocess& process) {
  NODEFIT_ASSIGN_OR_RETURN(SubprocessResult result, Run(process));
  if (result.exit_status == 0) return std::move(result.output);
  return absl::UnavailableError(
      absl::StrCat(process.argv[0], ": it exited with status ", result.exit_status));
}

}  // namespace nodefit
