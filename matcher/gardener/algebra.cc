#include "matcher/gardener/algebra.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "matcher/base/text.h"

namespace nodefit::matcher {
namespace {

std::vector<std::string> SharedValues(const Capabilities& a, const Capabilities& b,
                                      const CapabilityDefinition& definition) {
  std::vector<std::string> shared = definition.values;
  std::erase_if(shared, [&](const std::string& value) {
    return !HasValue(ValuesOf(a, definition), value) || !HasValue(ValuesOf(b, definition), value);
  });
  return shared;
}

}  // namespace

bool HasValue(const std::vector<std::string>& values, absl::string_view value) {
  return std::find(values.begin(), values.end(), value) != values.end();
}

std::string DescribeValues(const std::vector<std::string>& values) {
  return values.empty() ? "none" : Printable(absl::StrJoin(values, "|"));
}

const std::vector<std::string>& ValuesOf(const Capabilities& capabilities,
                                         const CapabilityDefinition& definition) {
  const auto found = capabilities.find(definition.name);
  return found != capabilities.end() ? found->second : definition.values;
}

Capabilities Shared(const Capabilities& a, const Capabilities& b,
                    const CapabilityDefinitions& definitions) {
  Capabilities shared;
  for (const CapabilityDefinition& definition : definitions) {
    shared[definition.name] = SharedValues(a, b, definition);
  }
  return shared;
}

const CapabilityDefinition* FirstConflict(const Capabilities& a, const Capabilities& b,
                                          const CapabilityDefinitions& definitions) {
  for (const CapabilityDefinition& definition : definitions) {
    if (SharedValues(a, b, definition).empty()) return &definition;
  }
  return nullptr;
}

absl::StatusOr<size_t> BestFlavor(const std::vector<Capabilities>& flavors,
                                  const Capabilities& machine,
                                  const CapabilityDefinitions& definitions) {
  std::vector<size_t> remaining;
  for (size_t i = 0; i < flavors.size(); ++i) {
    if (FirstConflict(flavors[i], machine, definitions) == nullptr) remaining.push_back(i);
  }
  if (remaining.empty()) return absl::NotFoundError("no flavor is compatible");
  for (const CapabilityDefinition& definition : definitions) {
    for (const std::string& value : definition.values) {
      const auto lacks = [&](size_t i) {
        return !HasValue(ValuesOf(flavors[i], definition), value);
      };
      if (!std::all_of(remaining.begin(), remaining.end(), lacks)) std::erase_if(remaining, lacks);
    }
  }
  if (remaining.size() == 1) return remaining[0];
  return absl::FailedPreconditionError(absl::StrCat(
      "flavors ", Printable(absl::StrJoin(remaining, " and ")),
      " have the same capabilities, so none is best; remove all but one from the CloudProfile"));
}

const CapabilityDefinition* FindDefinition(const CapabilityDefinitions& definitions,
                                           absl::string_view name) {
  const auto found = std::find_if(definitions.begin(), definitions.end(),
                                  [name](const auto& each) { return each.name == name; });
  return found != definitions.end() ? &*found : nullptr;
}

absl::Status CheckDefined(const CapabilityDefinitions& definitions, absl::string_view name,
                          const std::vector<std::string>& values) {
  const CapabilityDefinition* definition = FindDefinition(definitions, name);
  if (definition == nullptr) {
    std::vector<absl::string_view> names;
    for (const CapabilityDefinition& each : definitions) names.emplace_back(each.name);
    return absl::InvalidArgumentError(
        absl::StrCat("capability ", Quoted(name), " is not defined; ", Suggest(name, names)));
  }
  for (const std::string& value : values) {
    if (HasValue(definition->values, value)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("capability ", name, " has no value ", Quoted(value), "; ",
                     Suggest(value, {definition->values.begin(), definition->values.end()})));
  }
  return absl::OkStatus();
}

}  // namespace nodefit::matcher
