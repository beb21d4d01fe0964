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
};

struct SubprocessResult {
  int exit_status;
  std::string output;
};

// Runs a credential plugin, without a shell. Its standard error is discarded, and no error quotes
// its output, because either may hold a secret. Past the timeout or 1 MiB of output it is killed
// with its children.
absl::StatusOr<SubprocessResult> Run(const Subprocess& process);

// As Run(), failing unless the exit status is 0.
absl::StatusOr<std::string> RunForOutput(const Subprocess& process);

}  // namespace nodefit
