#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/strings/string_view.h"
#include "matcher/doc/value.h"

namespace nodefit::decision {

// By the resource's name, in the units of cluster::AmountOf(). None is zero.
using Requests = std::map<std::string, int64_t, std::less<>>;

// What the scheduler reserves for a Pod with that `spec`: the most that its containers take at one
// time, or what the Pod requests as a whole, and its overhead.
Requests RequestsOf(const doc::Value& spec);

// Whether a device plugin or an administrator supplies it, as with nvidia.com/gpu.
bool IsExtendedResource(absl::string_view name);

}  // namespace nodefit::decision
