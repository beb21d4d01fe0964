#pragma once

// The kinds of Check that are inferred. Each lets a node pass whose fact is unknown.

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "matcher/needs/check.h"
#include "matcher/needs/platform.h"

namespace nodefit::matcher {

// A value in the language of cuda_rule.h, and where it was found.
struct CudaDemand {
  std::string variable;
  std::string value;
  bool set_by_pod = false;
};

enum class CudaTest : uint8_t {
  kMajorGap,  // Fails where CudaRule::HasMajorGap().
  kExact,     // Fails where NVIDIA's runtime would, whatever the brand.
  kScore,     // The same, and prefers a node that passes for every brand to one that may not.
};

inline constexpr auto kCudaTestNames = std::to_array({"major", "exact", "score"});

// The node's driver meets all of `demands`. REQUIRES: there is one.
CheckPtr CudaCheck(std::vector<CudaDemand> demands, CudaTest test);

// The node's CPU has that x86-64 level. `evidence` is such as "the variant amd64/v3".
CheckPtr X86LevelCheck(int level, std::string evidence);

// The node runs the Windows build of one of `builds`. REQUIRES: they are sorted, and have one each.
CheckPtr WindowsBuildCheck(std::vector<Platform> builds);

// The node's container runtime has `ability`, an attribute of kRuntimeHandlers. `field` is what in
// the Pod asks for it. With `any_handler` it is enough that one of the node's handlers has it.
CheckPtr RuntimeCheck(std::string ability, std::string field, bool any_handler);

}  // namespace nodefit::matcher
