#pragma once

#include <cstdint>

namespace nodefit::matcher {

// What an image's NVIDIA_REQUIRE_* variables do to a node that does not meet them.
enum class CudaMode : uint8_t {
  kMajorGap,  // A whole major version of CUDA too few rejects it. A lesser gap lowers its score.
  kExact,     // Whatever NVIDIA's legacy runtime would refuse rejects it.
  kPrefer,    // They only lower its score.
  kOff,
};

}  // namespace nodefit::matcher
