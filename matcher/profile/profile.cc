#include "matcher/profile/profile.h"

#include <algorithm>
#include <utility>

#include "matcher/base/digest.h"

namespace nodefit::profile {

std::string RecordKeyOf(absl::string_view image_key) { return Sha256(image_key).substr(0, 32); }

const ExaminedCommand* Profile::Find(const Command& command) const {
  CommandMatcher matcher(command);
  const auto found = std::ranges::find_if(
      commands, [&](const ExaminedCommand& each) { return matcher.Matches(each.id); });
  return found != commands.end() ? &*found : nullptr;
}

ExaminedCommand* Profile::Find(const Command& command) {
  return const_cast<ExaminedCommand*>(std::as_const(*this).Find(command));
}

bool Profile::IsFullFor(absl::string_view ns) const {
  return std::ranges::any_of(
      full_for, [ns](const std::string& each) { return each == ns || each == kEveryNamespace; });
}

std::vector<Finding> Distill(const std::vector<Evidence>& evidence) {
  std::vector<Finding> findings;
  Demands settled;  // By stronger evidence.
  for (const Strength strength : {Strength::kHard, Strength::kHint, Strength::kPreference}) {
    std::vector<Finding> own;
    for (const Evidence& each : evidence) {
      if (each.strength != strength) continue;
      for (Demands& part : each.demands.Beyond(settled).Parts()) {
        // Code for some GPU in any one library is enough, so those make one finding.
        const auto same = std::ranges::find_if(own, [&](const Finding& known) {
          return known.demands == part || (known.demands.HasGpuCode() && part.HasGpuCode());
        });
        if (same != own.end()) {
          same->demands = Demands::Both(same->demands, part);
        } else {
          own.push_back({{strength, std::move(part), each.file, each.reason}});
        }
      }
    }
    std::ranges::stable_sort(
        own, [](const Finding& a, const Finding& b) { return a.demands.level > b.demands.level; });
    for (Finding& each : own) {
      settled = Demands::Both(settled, each.demands);
      findings.push_back(std::move(each));
    }
  }
  return findings;
}

}  // namespace nodefit::profile
