#pragma once

#include <atomic>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace nodefit {

struct Subprocess {
  std::vector<std::string> argv;                   // A command without '/' is looked up in PATH.
  std::map<std::string, std::string> environment;  // Added to this process's own.
  std::string input;                               // At most 4 KiB.
  absl::Duration timeout = absl::Seconds(30);
  const std::atomic<bool>* cancelled = nullptr;  // Once true, the process is killed.
  // It writes to this process's standard error. Otherwise what it writes there is discarded,
  // because it may hold a secret.
  bool shows_errors = false;
  // It reads this process's standard input in place of `input`.
  bool shares_input = false;
  // It stays in this process's group, without which it could not read the terminal or get its
  // Ctrl-C. The price is that killing it does not kill its children.
  bool in_foreground = false;
  bool inherits_environment = true;
  std::vector<int> descriptors;  // It gets these as 3, 4 and so on.
};

struct SubprocessResult {
  int exit_status;
  std::string output;
};

// Runs a program, such as a credential plugin, without a shell. No error quotes its output, which
// may hold a secret. Past the timeout or 1 MiB of output it is killed with its children.
absl::StatusOr<SubprocessResult> Run(const Subprocess& process);

// Whether Run() failed because there is no such program.
bool IsProgramMissing(const absl::Status& status);

// Whether Run() failed because it killed the process at the limit on time or output.
bool WasStoppedAtLimit(const absl::Status& status);

// As Run(), failing unless the exit status is 0.
absl::StatusOr<std::string> RunForOutput(const Subprocess& process);

}  // namespace nodefit
