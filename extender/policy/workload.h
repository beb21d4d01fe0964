#pragma once

#include <string>

#include "matcher/doc/value.h"

namespace nodefit::policy {

// What a Pod belongs to, such as "Deployment/web"; "Pod/NAME" if it has no controller.
std::string WorkloadOf(const doc::Value& pod);

// Whether the Pod has succeeded or failed, and so will not run again.
bool HasEnded(const doc::Value& pod);

}  // namespace nodefit::policy
