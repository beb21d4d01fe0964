#include "matcher/elf/gpu_targets.h"

namespace nodefit::matcher {

std::string NvidiaTarget::Name() const {
  std::string name = std::to_string(capability);
  if (suffix != 0) name += suffix;
  return name;
}

}  // namespace nodefit::matcher
