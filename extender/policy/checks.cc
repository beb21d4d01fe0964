#include "extender/policy/checks.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "extender/cluster/view.h"
#include "extender/policy/reason.h"
#include "matcher/doc/text.h"
#include "matcher/eval/explain.h"
#include "matcher/features/names.h"

namespace nodefit::policy {
namespace {

using matcher::Feature;
using matcher::Inputs;
using matcher::Outcome;
using matcher::TermMemo;
using matcher::Truth;
using matcher::WorkMeter;

Outcome Unfit(Reason reason, std::string text) {
  return {.kind = static_cast<uint8_t>(reason), .text = std::move(text)};
}

// Fits if the node's declared features may be relied on.
Outcome JudgeTrust(const Feature& trust) {
  if (trust.flags().IndexOf("isolated")) {
    return Unfit(Reason::kIsolated,
                 "are in a pool that nodefit has isolated for stale reports of declared features, "
                 "or whose rollout state it cannot read");
  }
  if (trust.flags().IndexOf("stale")) {
    return Unfit(Reason::kStale, "have no recent heartbeat to vouch for their declared features");
  }
  return {.fits = true};
}

class SpecRequirement : public matcher::Check {
 public:
  SpecRequirement(NeedsPtr needs, const std::vector<std::string>& tags, bool required)
      : needs_(std::move(needs)), required_(required) {
    std::copy_if(tags.begin(), tags.end(), std::back_inserter(tags_),
                 [&](const std::string& tag) { return needs_->HasTag(tag); });
  }

  std::string Key() const override {
    std::string key = absl::StrCat("spec ", needs_->spec != nullptr ? needs_->spec->id() : 0);
    if (by_platform()) {
      absl::StrAppend(&key, required_ ? " required" : "");
      for (const auto& [platform, spec] : needs_->platform_specs) {
        absl::StrAppend(&key, " ", doc::Quoted(platform.ToString()), "=", spec->id());
      }
      for (const oci::Platform& platform : needs_->platforms) {
        absl::StrAppend(&key, " ", doc::Quoted(platform.ToString()));
      }
    }
    for (const std::string& tag : tags_) absl::StrAppend(&key, ",", tag);
    return key;
  }

  // The platform, the trust flags, then each spec's features side by side.
  std::vector<std::string> Features() const override {
    std::vector<std::string> names = {std::string(cluster::kPlatformFeature),
                                      std::string(cluster::kTrustFeature)};
    needs_->ForEachSpec([&](const matcher::Program& spec) {
      names.insert(names.end(), spec.features().begin(), spec.features().end());
    });
    return names;
  }

  Outcome Evaluate(Inputs inputs, WorkMeter& meter, TermMemo& memo) const override {
    const oci::Platform platform = PlatformOf(*inputs[0]);
    const matcher::Program* chosen = needs_->SpecFor(platform);
    if (by_platform() && !platform.known()) {
      return Unfit(Reason::kUnpublished, "have not reported their OS and architecture");
    }
    const auto has_tag = [chosen](const std::string& tag) {
      return chosen != nullptr && chosen->HasTag(tag);
    };
    if (!tags_.empty() && std::none_of(tags_.begin(), tags_.end(), has_tag)) {
      return Unfit(Reason::kSpec, absl::StrCat("lack a platform whose spec has the tag ",
                                               doc::Printable(absl::StrJoin(tags_, " or "))));
    }
    if (chosen == nullptr) {
      if (!required_) return {.fits = true};
      return Unfit(Reason::kSpecRequired, "lack a compatibility spec for their platform");
    }
    size_t first = 2;
    std::vector<const Feature*> own;
    needs_->ForEachSpec([&](const matcher::Program& spec) {
      const Inputs part = inputs.subspan(first, spec.features().size());
      if (&spec == chosen) own.assign(part.begin(), part.end());
      first += part.size();
    });
    const Outcome trust = JudgeTrust(*inputs[1]);
    for (size_t i = 0; i < own.size() && !trust.fits; ++i) {
      if (chosen->features()[i] == matcher::kDeclaredFeatures) own[i] = Feature::Unknown();
    }
    return Judge(*chosen, chosen->Evaluate(own, meter, {.tags = tags_, .memo = &memo}), trust);
  }

 private:
  bool by_platform() const { return !needs_->platform_specs.empty(); }

  Outcome Judge(const matcher::Program& spec, const matcher::Verdict& verdict,
                const Outcome& trust) const {
    if (verdict.fits == Truth::kYes) {
      const auto highest = static_cast<double>(spec.HighestWeight(tags_));
      return {.fits = true,
              .preference = highest > 0 ? static_cast<double>(verdict.weight) / highest : -1};
    }
    if (verdict.fits == Truth::kNo) {
      return Unfit(Reason::kSpec, "lack " + matcher::DescribeUnmet(verdict.unmet));
    }
    if (verdict.unmet.empty()) {
      return Unfit(Reason::kTooCostly, "could not be checked within the work limit against a spec");
    }
    const matcher::Term* term = verdict.unmet[0].term;
    if (term != nullptr && term->feature == matcher::kDeclaredFeatures) return trust;
    return Unfit(Reason::kUnpublished, "have not published their NFD features");
  }

  NeedsPtr needs_;
  std::vector<std::string> tags_;
  bool required_;
};

class PlatformRequirement : public matcher::Check {
 public:
  explicit PlatformRequirement(NeedsPtr needs) : needs_(std::move(needs)) {}

  std::string Key() const override { return "platform " + Listed(); }
  std::vector<std::string> Features() const override {
    return {std::string(cluster::kPlatformFeature)};
  }
  Outcome Evaluate(Inputs inputs, WorkMeter& /*meter*/, TermMemo& /*memo*/) const override {
    const oci::Platform platform = PlatformOf(*inputs[0]);
    if (!platform.known() || needs_->PlatformFor(platform) != nullptr) return {.fits = true};
    return Unfit(Reason::kPlatform, "lack platform " + doc::Printable(Listed()));
  }

 private:
  std::string Listed() const {
    return absl::StrJoin(needs_->platforms, " or ",
                         [](std::string* out, const oci::Platform& each) {
                           absl::StrAppend(out, each.os, "/", each.architecture);
                         });
  }

  NeedsPtr needs_;
};

class DeclaredRequirement : public matcher::Check {
 public:
  explicit DeclaredRequirement(std::vector<std::string> names) : names_(std::move(names)) {}

  std::string Key() const override { return "declared " + absl::StrJoin(names_, ","); }
  std::vector<std::string> Features() const override {
    return {std::string(matcher::kDeclaredFeatures), std::string(cluster::kTrustFeature)};
  }
  Outcome Evaluate(Inputs inputs, WorkMeter& /*meter*/, TermMemo& /*memo*/) const override {
    std::vector<absl::string_view> missing;
    for (const std::string& name : names_) {
      if (!inputs[0]->flags().IndexOf(name)) missing.emplace_back(name);
    }
    if (missing.empty()) return JudgeTrust(*inputs[1]);
    return Unfit(Reason::kDeclaredFeature,
                 absl::StrCat("lack declared feature ", absl::StrJoin(missing, " and ")));
  }

 private:
  std::vector<std::string> names_;
};

class CapabilityRequirement : public matcher::Check {
 public:
  explicit CapabilityRequirement(std::vector<matcher::CapabilityRequest> requests)
      : requests_(std::move(requests)) {}

  std::string Key() const override {
    std::string key = "capability";
    for (const auto& request : requests_) absl::StrAppend(&key, " ", Describe(request));
    return key;
  }
  std::vector<std::string> Features() const override {
    return {std::string(matcher::kCapabilities)};
  }
  Outcome Evaluate(Inputs inputs, WorkMeter& /*meter*/, TermMemo& /*memo*/) const override {
    for (const matcher::CapabilityRequest& request : requests_) {
      const auto held = [&](const std::string& value) {
        return inputs[0] != nullptr && inputs[0]->flags().IndexOf(request.name + "=" + value);
      };
      if (std::any_of(request.values.begin(), request.values.end(), held)) continue;
      return Unfit(Reason::kCapability, "lack capability " + doc::Printable(Describe(request)));
    }
    return {.fits = true};
  }

 private:
  static std::string Describe(const matcher::CapabilityRequest& request) {
    return absl::StrCat(request.name, "=", absl::StrJoin(request.values, "|"));
  }

  std::vector<matcher::CapabilityRequest> requests_;
};

class Grouping : public matcher::Check {
 public:
  explicit Grouping(config::ConfigPtr config) : config_(std::move(config)) {}

  std::string Key() const override { return "group " + config_->fingerprint; }
  std::vector<std::string> Features() const override {
    return {std::string(cluster::kGroupFeature)};
  }
  Outcome Evaluate(Inputs inputs, WorkMeter& /*meter*/, TermMemo& /*memo*/) const override {
    const Feature::Elements group = inputs[0]->attributes();
    return {.fits = config_->PoolMode(group.Get("pool")) == config::Mode::kEnforce,
            .text = absl::StrCat(group.Get("minor"), " ", group.Get("pool"))};
  }

 private:
  config::ConfigPtr config_;
};

}  // namespace

oci::Platform PlatformOf(const Feature& feature) {
  return {std::string(feature.attributes().Get("os")),
          std::string(feature.attributes().Get("architecture"))};
}

CheckPtr SpecCheck(NeedsPtr needs, const std::vector<std::string>& tags, bool required) {
  return std::make_shared<SpecRequirement>(std::move(needs), tags, required);
}

CheckPtr PlatformCheck(NeedsPtr needs) {
  return std::make_shared<PlatformRequirement>(std::move(needs));
}

CheckPtr DeclaredCheck(std::vector<std::string> names) {
  return std::make_shared<DeclaredRequirement>(std::move(names));
}

CheckPtr CapabilityCheck(std::vector<matcher::CapabilityRequest> requests) {
  return std::make_shared<CapabilityRequirement>(std::move(requests));
}

CheckPtr GroupCheck(config::ConfigPtr config) {
  return std::make_shared<Grouping>(std::move(config));
}

}  // namespace nodefit::policy
