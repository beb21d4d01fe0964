#pragma once

#include <string>

#include "matcher/doc/value.h"

namespace nodefit::decision {

// The object's owner reference that has `controller: true`, or null.
const doc::Value& ControllerOf(const doc::Value& object);

// Whether a controller of that kind makes a new Pod for one that is evicted, and loses nothing by
// it.
bool ReplacesEvictedPods(absl::string_view api_version, absl::string_view kind);

// Whether it is the API server's copy of a static Pod, which a kubelet runs from a file.
bool IsMirrorPod(const doc::Value& pod);

// What a Pod belongs to, such as "Deployment/web"; "Pod/NAME" if it has no controller.
std::string WorkloadOf(const doc::Value& pod);

// Whether the Pod has succeeded or failed, and so will not run again.
bool HasEnded(const doc::Value& pod);

}  // namespace nodefit::decision
