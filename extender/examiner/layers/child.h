#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "extender/examiner/layers/confinement.h"
#include "matcher/doc/value.h"

// Layers come from strangers, so the examiner has them parsed by this same program in a confined
// child. It passes open files in, and gets JSON back.
namespace nodefit::examiner {

// The program's first argument when it is such a child.
inline constexpr const char* kChildArgument = "__confined";

struct ChildCall {
  enum class Task : uint8_t {
    // Reads a layer's archive from the first file, and stores it in the second.
    kUnpack,
    // Reads {config, containers} from the first file. The others are the stored layers. It gives a
    // list with one profile::CommandAsValue() for each container, without hashes.
    kAnalyze,
  };

  Task task;
  std::vector<int> descriptors;
  Allowance allowance;
  absl::Duration timeout;
  const std::atomic<bool>* cancelled;
};

// InvalidArgument and OutOfRange are faults of what the child was given, and would come again.
// Aborted means that it died. Other errors are this machine's.
absl::StatusOr<doc::Value> CallChild(const ChildCall& call);

// All that the child does. It does not return.
[[noreturn]] void BeChild();

}  // namespace nodefit::examiner
