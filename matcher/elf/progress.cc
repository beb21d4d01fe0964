#include "matcher/elf/progress.h"

#include <algorithm>

namespace nodefit::matcher {

void ProgressMeter::Enter(uintptr_t window) {
  latest_ = window;
  if (!callback_ || std::ranges::find(touched_, window) != touched_.end()) return;
  if (touched_.size() == kWindowsPerCall) {
    callback_();
    touched_.clear();
  }
  touched_.push_back(window);
}

}  // namespace nodefit::matcher
