#include "extender/cluster/requirement_room.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace nodefit::cluster {

RequirementLimits::Allowance RequirementLimits::Allowance::For(
    const matcher::Requirement* requirement) {
  if (requirement == nullptr) return {};
  return {1, requirement->images.size(), requirement->footprint};
}

std::string RequirementLimits::Allowance::Take(const Allowance& size, Allowance& left) const {
  if (size.objects > left.objects) return absl::StrCat("the limit of ", objects, " objects");
  if (size.patterns > left.patterns) {
    return absl::StrCat("the limit of ", patterns, " image patterns");
  }
  // No figure is given, since it may change with every object of another namespace.
  if (size.bytes > left.bytes) return "the limit on memory";
  left = {left.objects - size.objects, left.patterns - size.patterns, left.bytes - size.bytes};
  return "";
}

const RequirementRoom::Scope& RequirementRoom::ScopeOf(const std::string& ns) const {
  static const Scope* const none = new Scope();
  const auto found = scopes_.find(ns);
  return found != scopes_.end() ? *found->second : *none;
}

bool RequirementRoom::Has(const std::string& ns, const std::vector<Occupant>& oldest_first) const {
  return ScopeOf(ns).oldest_first == oldest_first;
}

void RequirementRoom::Replace(const std::string& ns, std::vector<Occupant> oldest_first) {
  if (oldest_first.empty()) {
    scopes_.erase(ns);
    return;
  }
  const Allowance& own = limits_.per_namespace;
  Allowance left = own;
  for (const Occupant& each : oldest_first) own.Take(each.size, left);
  scopes_[ns] =
      std::make_shared<const Scope>(Scope{std::move(oldest_first), own.bytes - left.bytes});
}

size_t RequirementRoom::FairShare() const {
  std::vector<size_t> wanted;
  for (const auto& [ns, scope] : scopes_) {
    if (!ns.empty()) wanted.push_back(scope->wanted_bytes);
  }
  std::sort(wanted.begin(), wanted.end());
  size_t left = limits_.all_namespaces_bytes;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const size_t equal_part = left / (wanted.size() - i);
    if (wanted[i] > equal_part) return equal_part;
    left -= wanted[i];
  }
  return limits_.per_namespace.bytes;
}

RequirementRoom::Allowance RequirementRoom::AllowanceOf(const std::string& ns, size_t share) const {
  if (ns.empty()) return limits_.cluster;
  Allowance allowance = limits_.per_namespace;
  if (ScopeOf(ns).wanted_bytes > share) allowance.bytes = share;
  return allowance;
}

std::vector<std::string> RequirementRoom::LimitsPassed(const std::string& ns) const {
  const Allowance allowance = AllowanceOf(ns, FairShare());
  const std::vector<Occupant>& occupants = ScopeOf(ns).oldest_first;
  Allowance left = allowance;
  std::vector<std::string> limits;
  limits.reserve(occupants.size());
  for (const Occupant& each : occupants) limits.push_back(allowance.Take(each.size, left));
  return limits;
}

std::string RequirementRoom::ObjectionTo(const matcher::Requirement& requirement) const {
  const matcher::RequirementName& name = requirement.name;
  const Allowance size = Allowance::For(&requirement);
  const std::vector<std::string> before = LimitsPassed(name.ns);
  std::vector<Occupant> occupants = ScopeOf(name.ns).oldest_first;
  size_t own = 0;
  while (own < occupants.size() && occupants[own].name != name.name) ++own;
  if (own == occupants.size()) occupants.push_back({name.name});
  const Allowance old_size = std::exchange(occupants[own].size, size);
  // Making an object smaller is how room is made, so that is never refused for one in force.
  if (size.patterns <= old_size.patterns && size.bytes <= old_size.bytes && before[own].empty()) {
    return "";
  }

  RequirementRoom changed = *this;
  changed.Replace(name.ns, occupants);
  const std::vector<std::string> after = changed.LimitsPassed(name.ns);
  const char* past =
      name.cluster_wide() ? ": the cluster would be past " : ": the namespace would be past ";
  if (!after[own].empty()) return absl::StrCat("would be ignored", past, after[own]);
  for (size_t i = 0; i < before.size(); ++i) {
    if (!before[i].empty() || after[i].empty()) continue;
    const matcher::RequirementName other{name.ns, occupants[i].name};
    return absl::StrCat("would leave no room for ", other.ToString(), past, after[i]);
  }
  return "";
}

}  // namespace nodefit::cluster
