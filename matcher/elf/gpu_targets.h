#pragma once

#include <compare>
#include <string>
#include <vector>

namespace nodefit::matcher {

// An NVIDIA architecture for which a file holds code.
struct NvidiaTarget {
  // The compute capability times ten: 86 is 8.6 and 120 is 12.0.
  int capability = 0;
  // 'a' if the code runs on that capability alone, 'f' if within its family, or else 0.
  char suffix = 0;

  // Such as "86" or "120a".
  std::string Name() const;

  friend auto operator<=>(const NvidiaTarget&, const NvidiaTarget&) = default;
};

// The GPUs for which a file holds any code. Each list is sorted and has no repeats. It is the union
// over the file's kernels, so a listed GPU may still lack some of them.
struct GpuTargets {
  // NVIDIA machine code. That for X.y runs on X.z if z >= y.
  std::vector<NvidiaTarget> sass;
  // NVIDIA's portable code, which the driver compiles for that capability or any later one.
  std::vector<NvidiaTarget> ptx;
  // AMD's target ids, such as "gfx1030" or "gfx90a:xnack-".
  std::vector<std::string> amd;

  bool empty() const { return sass.empty() && ptx.empty() && amd.empty(); }
};

}  // namespace nodefit::matcher
