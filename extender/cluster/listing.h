#pragma once

#include <cstdint>

namespace nodefit::cluster {

// How far the list of a resource has come, or why there is none.
enum class Listing : uint8_t { kAwaited, kDone, kMissing, kForbidden };

}  // namespace nodefit::cluster
