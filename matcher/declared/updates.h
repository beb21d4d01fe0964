#pragma once

// The changes to a bound Pod that need a declared feature. Quantities are compared by value.

#include "matcher/doc/value.h"

namespace nodefit::matcher {

bool ResizesPodLevelResources(const doc::Value& old_pod, const doc::Value& new_pod);
// Sidecars do not count: every kubelet that resizes can resize those.
bool ResizesInitContainer(const doc::Value& old_pod, const doc::Value& new_pod);
bool ResizesMemoryVolume(const doc::Value& old_pod, const doc::Value& new_pod);
bool ResizesGuaranteedCpu(const doc::Value& old_pod, const doc::Value& new_pod);

}  // namespace nodefit::matcher
