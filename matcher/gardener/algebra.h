#pragma once

// How Gardener combines the capabilities of machine types, image flavors and worker pools.

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace nodefit::matcher {

inline constexpr const char* kArchitecture = "architecture";
inline constexpr const char* kDefaultArchitecture = "amd64";

// The order of definitions, and of the values of each, is the order of preference.
struct CapabilityDefinition {
  std::string name;
  std::vector<std::string> values;
};
using CapabilityDefinitions = std::vector<CapabilityDefinition>;

// Values by capability name. An omitted name has every defined value; an empty list has none.
// Names that are not defined count for nothing.
using Capabilities = std::map<std::string, std::vector<std::string>>;

// The values that `capabilities` has for `definition`, after defaulting.
const std::vector<std::string>& ValuesOf(const Capabilities& capabilities,
                                         const CapabilityDefinition& definition);

// For every definition, the defined values that both have, in order of preference.
Capabilities Shared(const Capabilities& a, const Capabilities& b,
                    const CapabilityDefinitions& definitions);

// The first definition of which the two share no value. Null means that they are compatible.
const CapabilityDefinition* FirstConflict(const Capabilities& a, const Capabilities& b,
                                          const CapabilityDefinitions& definitions);

// The index of the most preferred of the flavors that are compatible with `machine`. Flavors are
// ranked by their own values, not by what they share with it.
// NotFound if none is compatible; FailedPrecondition, naming them, if several rank equal.
absl::StatusOr<size_t> BestFlavor(const std::vector<Capabilities>& flavors,
                                  const Capabilities& machine,
                                  const CapabilityDefinitions& definitions);

// Null if `name` is not defined.
const CapabilityDefinition* FindDefinition(const CapabilityDefinitions& definitions,
                                           absl::string_view name);

// InvalidArgument, with a suggestion, unless the name and each of the values is defined.
absl::Status CheckDefined(const CapabilityDefinitions& definitions, absl::string_view name,
                          const std::vector<std::string>& values);

bool HasValue(const std::vector<std::string>& values, absl::string_view value);

// "a|b", or "none".
std::string DescribeValues(const std::vector<std::string>& values);

}  // namespace nodefit::matcher
