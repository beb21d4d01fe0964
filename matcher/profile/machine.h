#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "matcher/elf/cpu_level.h"
#include "matcher/features/feature.h"
#include "matcher/needs/check.h"
#include "matcher/needs/platform.h"
#include "matcher/profile/evidence.h"

namespace nodefit::profile {

// All that Demands can ask of a node. What is not known of it meets any demand.
struct Machine {
  // `input` gives a node's feature as matcher::Node::Input() does.
  static Machine Of(absl::FunctionRef<const matcher::Feature*(absl::string_view)> input);

  // The first of `demands` that it is known not to meet, as a Check says it.
  matcher::Outcome Judge(const Demands& demands) const;
  bool Meets(const Demands& demands) const { return Judge(demands).fits; }

  auto operator<=>(const Machine& other) const = default;

  matcher::Platform platform;
  std::optional<matcher::CpuLevel> level;
  std::optional<bool> arm64_atomics;
  uint32_t page_size = 0;  // Only of arm64.
  int gpu_capability = 0;  // As in NvidiaTarget.
  std::optional<bool> huge_pages;
  std::optional<bool> rdma;
};

// Whether a `machine` of that architecture runs a `program` of that one, without emulation.
bool RunsNatively(absl::string_view machine, absl::string_view program);

// Such as "x86-64-v3", or "arm64 and pages of at most 4 KiB".
std::string Describe(const Demands& demands);

// The node meets `demands`. Its key holds no evidence, so images that ask the same share verdicts
// and labels.
matcher::CheckPtr DemandsCheck(Demands demands);

}  // namespace nodefit::profile
