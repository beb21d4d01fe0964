#include "extender/decision/needs/examined_needs.h"

#include <algorithm>
#include <utility>

#include "matcher/needs/checks.h"
#include "matcher/profile/machine.h"

namespace nodefit::decision {
namespace {

using profile::Phase;

matcher::Strength StrengthOfNeed(profile::Strength evidence) {
  if (evidence == profile::Strength::kHard) return matcher::Strength::kRequired;
  return evidence == profile::Strength::kHint ? matcher::Strength::kPresumed
                                              : matcher::Strength::kPreferred;
}

Examination WhyNotFound(const profile::Profile* profile, const std::string& ns) {
  using enum Examination::State;
  if (profile == nullptr) return {kAwaited};
  if (profile->phase == Phase::kUnreadable || profile->phase == Phase::kUnavailable)
    return {kFailed, profile->message};
  if (profile->IsFullFor(ns)) return {kFailed, "its profile has no room for another command"};
  return {profile->phase == Phase::kSlow ? kSlow : kAwaited};
}

// One call of AddExaminedNeeds().
class ExaminedNeeds {
 public:
  ExaminedNeeds(const Pod& pod, const cluster::View& view, PodImage& image,
                std::vector<matcher::Need>& needs)
      : pod_(pod), view_(view), image_(image), needs_(needs) {}

  // Returns whether the container's last program was read.
  bool Add(const matcher::Build& build, const matcher::ContainerFacts& container) {
    using enum Examination::State;
    if (container.run.bytes() > profile::Command::kMaxBytes) {
      Note({kFailed, "its container's command and variables are too long"});
      return false;
    }
    const profile::Profile* profile = view_.profiles->Find(build.digest);
    const profile::ExaminedCommand* command = profile ? profile->Find(container.run) : nullptr;
    if (command == nullptr) {
      Note(WhyNotFound(profile, pod_.ns));
      return false;
    }
    Note({command->problem.empty() ? kDone : kFailed, command->problem});
    for (const profile::Finding& finding : command->findings) {
      if (Applies(finding, build.platform, container)) AddNeed(finding, build.platform);
    }
    return command->followed;
  }

 private:
  void Note(Examination examination) {
    if (examination.state > image_.examination.state) image_.examination = std::move(examination);
  }

  bool Applies(const profile::Finding& finding, const matcher::Platform& platform,
               const matcher::ContainerFacts& container) const {
    if (std::ranges::count(finding.withdrawn_in, pod_.ns) != 0) return false;
    // Many programs hold code for GPUs, and run well without one.
    if (finding.demands.HasGpuCode()) return container.requests_gpu;
    const std::string& architecture = finding.demands.architecture;
    return architecture.empty() || (view_.config->check_platform &&
                                    !profile::RunsNatively(platform.architecture, architecture));
  }

  void AddNeed(const profile::Finding& finding, const matcher::Platform& platform) {
    matcher::Need need{
        .check = matcher::PerPlatformCheck({{platform, profile::DemandsCheck(finding.demands)}}),
        .origin = matcher::Origin::kExamined,
        .image = image_.name,
        .strength = StrengthOfNeed(finding.strength),
        .file = finding.file,
        .evidence = finding.reason};
    const auto is_the_same = [&](const matcher::Need& other) {
      return other.origin == need.origin && other.strength == need.strength &&
             other.image == need.image && other.check->Key() == need.check->Key();
    };
    if (std::ranges::none_of(needs_, is_the_same)) needs_.push_back(std::move(need));
  }

  const Pod& pod_;
  const cluster::View& view_;
  PodImage& image_;
  std::vector<matcher::Need>& needs_;
};

}  // namespace

void AddExaminedNeeds(const Pod& pod, const matcher::PodFacts& facts, const cluster::View& view,
                      PodImage& image, std::vector<matcher::Need>& needs) {
  ExaminedNeeds examined(pod, view, image, needs);
  for (const matcher::Build& build : image.state.needs->builds) {
    // An index may list any digest. Only a manifest whose config was read is shown to be in a
    // repository that this Pod may pull from.
    if (build.config == nullptr || build.platform.os != "linux" ||
        !view.platforms.Contains(build.platform) ||
        std::ranges::count(image.not_inferred_on, build.platform) != 0) {
      continue;
    }
    bool knows_programs = true;
    for (const matcher::ContainerFacts& container : facts.containers) {
      if (container.image == image.name) knows_programs &= examined.Add(build, container);
    }
    // A base image's level is presumed only for want of knowing whether the program uses its libc.
    if (!knows_programs || build.platform.architecture != "amd64") continue;
    std::erase_if(needs, [&](const matcher::Need& need) {
      return need.origin == matcher::Origin::kBaseImage && need.image == image.name &&
             need.strength == matcher::Strength::kPresumed;
    });
  }
}

std::string WhyNotExamined(const PodImage& image, const cluster::View& view) {
  using enum Examination::State;
  if (image.examination.state == kSlow) return "the examiner is still reading it";
  if (image.examination.state != kAwaited) return image.examination.problem;
  if (view.profiles->listing == cluster::Listing::kForbidden)
    return "this account may not list ImageProfiles";
  if (view.profiles->listing == cluster::Listing::kMissing)
    return "the ImageProfile CRD is not installed";
  if (!view.machines->mixed()) return "the nodes are all alike, so only images that crash are read";
  return "no ImageProfile has this command; the examiner reads it once a Pod runs it";
}

}  // namespace nodefit::decision
