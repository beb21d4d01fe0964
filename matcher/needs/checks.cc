
#include "matcher/needs/checks.h"

#include <algorithm>
#include <memory>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "matcher/base/text.h"
#include "matcher/eval/explain.h"
#include "matcher/features/names.h"
#include "matcher/needs/reason.h"
#include "matcher/spec/write.h"

namespace nodefit::matcher {
namespace {

Outcome Unfit(Reason reason, std::string text) {
  return {.reason = reason, .text = std::move(text)};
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

doc::Value BuildsToValue(const ImageNeeds& image) {
  doc::Value names = doc::Value::List();
  for (const Build& build : image.builds)
    names.Append(doc::Value::String(build.platform.ToString()));
  return names;
}

class SpecRequirement : public Check {
 public:
  SpecRequirement(ImageNeedsPtr needs, const std::vector<std::string>& tags, bool required)
      : needs_(std::move(needs)), required_(required) {
    std::copy_if(tags.begin(), tags.end(), std::back_inserter(tags_),
                 [&](const std::string& tag) { return needs_->HasTag(tag); });
  }

  std::string Key() const override {
    std::string key = "spec " + (needs_->spec != nullptr ? needs_->spec->Digest(tags_) : "");
    if (!by_platform()) return key;
    absl::StrAppend(&key, required_ ? " required" : "");
    for (const auto& [platform, spec] : needs_->platform_specs) {
      absl::StrAppend(&key, " ", Quoted(platform.ToString()), "=", spec->Digest(tags_));
    }
    // A platform whose spec has none of the tags does not fit.
    for (const std::string& tag : tags_) {
      absl::StrAppend(&key, " ", tag.size(), ":", tag, "=");
      needs_->ForEachSpec([&](const Program& spec) { key += spec.HasTag(tag) ? '1' : '0'; });
    }
    absl::StrAppend(&key, " of ", needs_->DescribePlatforms());
    for (const Build& build : needs_->builds) {
      if (build.platform.os == "windows") absl::StrAppend(&key, " ", build.platform.ToString());
    }
    return key;
  }

  std::string Describe() const override { return "a compatibility spec"; }

  doc::Value ToValue() const override {
    doc::Value value = CheckOfKind("spec").Set("tags", doc::Value::Strings(tags_));
    if (needs_->spec != nullptr) value.Set("sets", SetsToValue(needs_->spec->spec()));
    if (!by_platform()) return value;
    doc::Value sets = doc::Value::Map();
    for (const auto& [platform, spec] : needs_->platform_specs)
      sets.Add(platform.ToString(), SetsToValue(spec->spec()));
    return value.Set("platformSets", std::move(sets))
        .Set("builds", BuildsToValue(*needs_))
        .Set("required", doc::Value::Bool(required_));
  }

  // The platform, the trust flags, then each spec's features side by side.
  std::vector<std::string> Features() const override {
    std::vector<std::string> names = {std::string(kPlatformFeature), std::string(kTrustFeature)};
    needs_->ForEachSpec([&](const Program& spec) {
      names.insert(names.end(), spec.features().begin(), spec.features().end());
    });
    return names;
  }

  Outcome Evaluate(Inputs inputs, WorkMeter& meter, TermMemo& memo) const override {
    const Platform platform = PlatformOf(*inputs[0]);
    const Program* chosen = needs_->SpecFor(platform);
    if (by_platform() && !platform.known()) {
      return Unfit(Reason::kUnpublished, "have not reported their OS and architecture");
    }
    const auto has_tag = [chosen](const std::string& tag) {
      return chosen != nullptr && chosen->HasTag(tag);
    };
    if (!tags_.empty() && std::none_of(tags_.begin(), tags_.end(), has_tag)) {
      return Unfit(Reason::kSpec, absl::StrCat("lack a platform whose spec has the tag ",
                                               Printable(absl::StrJoin(tags_, " or "))));
    }
    if (chosen == nullptr) {
      if (!required_) return {.fits = true};
      return Unfit(Reason::kSpecRequired, "lack a compatibility spec for their platform");
    }
    size_t first = kFirstInputOfSpecs;
    std::vector<const Feature*> own;
    needs_->ForEachSpec([&](const Program& spec) {
      const Inputs part = inputs.subspan(first, spec.features().size());
      if (&spec == chosen) own.assign(part.begin(), part.end());
      first += part.size();
    });
    const Outcome trust = JudgeTrust(*inputs[1]);
    for (size_t i = 0; i < own.size() && !trust.fits; ++i) {
      if (chosen->features()[i] == kDeclaredFeatures) own[i] = Feature::Unknown();
    }
    return Judge(*chosen, chosen->Evaluate(own, meter, {.tags = tags_, .memo = &memo}), trust);
  }

  std::optional<uint32_t> Summarize(size_t input, const Feature* feature, WorkMeter& meter,
                                    TermMemo& memo) const override {
    std::optional<uint32_t> summary;
    size_t first = kFirstInputOfSpecs;
    needs_->ForEachSpec([&](const Program& spec) {
      if (input >= first && input < first + spec.features().size()) {
        summary = spec.Summarize(input - first, feature, meter, memo);
      }
      first += spec.features().size();
    });
    return summary;
  }

 private:
  static constexpr size_t kFirstInputOfSpecs = 2;

  bool by_platform() const { return !needs_->platform_specs.empty(); }

  Outcome Judge(const Program& spec, const Verdict& verdict, const Outcome& trust) const {
    if (verdict.fits == Truth::kYes) {
      const auto highest = static_cast<double>(spec.HighestWeight(tags_));
      return {.fits = true,
              .preference = highest > 0 ? static_cast<double>(verdict.weight) / highest : -1};
    }
    if (verdict.fits == Truth::kNo) {
      return Unfit(Reason::kSpec, "lack " + DescribeUnmet(verdict.unmet));
    }
    if (verdict.unmet.empty()) {
      return Unfit(Reason::kTooCostly, "could not be checked within the work limit against a spec");
    }
    const Term* term = verdict.unmet[0].term;
    if (term != nullptr && term->feature == kDeclaredFeatures) return trust;
    return Unfit(Reason::kUnpublished, "have not published their NFD features");
  }

  ImageNeedsPtr needs_;
  std::vector<std::string> tags_;
  bool required_;
};

class PlatformRequirement : public Check {
 public:
  explicit PlatformRequirement(ImageNeedsPtr needs) : needs_(std::move(needs)) {}

  std::string Key() const override { return "platform " + needs_->DescribePlatforms(); }
  std::string Describe() const override { return Key(); }
  doc::Value ToValue() const override {
    return CheckOfKind("platform").Set("builds", BuildsToValue(*needs_));
  }
  std::vector<std::string> Features() const override { return {std::string(kPlatformFeature)}; }
  Outcome Evaluate(Inputs inputs, WorkMeter& /*meter*/, TermMemo& /*memo*/) const override {
    if (needs_->RunsOn(PlatformOf(*inputs[0]))) return {.fits = true};
    return Unfit(Reason::kPlatform, "lack platform " + needs_->DescribePlatforms());
  }

 private:
  ImageNeedsPtr needs_;
};

class PerPlatformRequirement : public Check {
 public:
  PerPlatformRequirement(std::map<Platform, CheckPtr> checks, OtherPlatforms others)
      : checks_(std::move(checks)), others_(std::move(others)) {}

  std::string Key() const override {
    std::string key = others_.score_highest ? "ranked on" : "on";
    const auto append = [&key](const std::string& platform, const Check& check) {
      const std::string own = check.Key();
      absl::StrAppend(&key, " ", platform, "=", own.size(), ":", own);
    };
    for (const auto& [platform, check] : checks_) append(platform.ToString(), *check);
    if (others_.if_unknown != nullptr) append("unknown", *others_.if_unknown);
    return key;
  }

  std::string Describe() const override {
    return absl::StrJoin(checks_, "; ", [](std::string* out, const auto& each) {
      absl::StrAppend(out, each.second->Describe(), " on ", each.first.ToString());
    });
  }

  doc::Value ToValue() const override {
    doc::Value checks = doc::Value::Map();
    for (const auto& [platform, check] : checks_) checks.Add(platform.ToString(), check->ToValue());
    return CheckOfKind("perPlatform")
        .Set("checks", std::move(checks))
        .Set("ifUnknown",
             others_.if_unknown != nullptr ? others_.if_unknown->ToValue() : doc::Value())
        .Set("scoreHighest", doc::Value::Bool(others_.score_highest));
  }

  std::vector<std::string> Features() const override {
    std::vector<std::string> names = checks_.begin()->second->Features();
    names.emplace(names.begin(), kPlatformFeature);
    return names;
  }

  Outcome Evaluate(Inputs inputs, WorkMeter& meter, TermMemo& memo) const override {
    const Platform platform = PlatformOf(*inputs[0]).WithoutBuild();
    if (const auto own = checks_.find(platform); own != checks_.end()) {
      return own->second->Evaluate(inputs.subspan(1), meter, memo);
    }
    if (platform.known() || others_.if_unknown == nullptr) {
      return {.fits = true, .preference = others_.score_highest ? 1.0 : -1.0};
    }
    Outcome outcome = others_.if_unknown->Evaluate(inputs.subspan(1), meter, memo);
    if (outcome.fits || !IsKnownMismatch(outcome.reason)) return outcome;
    return Unfit(Reason::kUnpublished, "have not reported their OS and architecture");
  }

 private:
  std::map<Platform, CheckPtr> checks_;
  OtherPlatforms others_;
};

class DeclaredRequirement : public Check {
 public:
  explicit DeclaredRequirement(std::vector<std::string> names) : names_(std::move(names)) {}

  std::string Key() const override { return "declared " + absl::StrJoin(names_, ","); }
  std::string Describe() const override {
    return "declared feature " + absl::StrJoin(names_, " and ");
  }
  doc::Value ToValue() const override {
    return CheckOfKind("declared").Set("names", doc::Value::Strings(names_));
  }
  std::vector<std::string> Features() const override {
    return {std::string(kDeclaredFeatures), std::string(kTrustFeature)};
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

class CapabilityRequirement : public Check {
 public:
  explicit CapabilityRequirement(std::vector<CapabilityRequest> requests)
      : requests_(std::move(requests)) {}

  std::string Key() const override {
    std::set<std::string> parts;
    for (CapabilityRequest request : requests_) {
      std::sort(request.values.begin(), request.values.end());
      parts.insert(Spell(request));
    }
    return "capability " + absl::StrJoin(parts, " ");
  }
  std::string Describe() const override { return Printable(Key()); }
  doc::Value ToValue() const override {
    doc::Value requests = doc::Value::Map();
    for (const CapabilityRequest& each : requests_)
      requests.Add(each.name, doc::Value::Strings(each.values));
    return CheckOfKind("capability").Set("requests", std::move(requests));
  }
  std::vector<std::string> Features() const override { return {std::string(kCapabilities)}; }
  Outcome Evaluate(Inputs inputs, WorkMeter& /*meter*/, TermMemo& /*memo*/) const override {
    for (const CapabilityRequest& request : requests_) {
      const auto held = [&](const std::string& value) {
        return inputs[0] != nullptr && inputs[0]->flags().IndexOf(request.name + "=" + value);
      };
      if (std::any_of(request.values.begin(), request.values.end(), held)) continue;
      return Unfit(Reason::kCapability, "lack capability " + Printable(Spell(request)));
    }
    return {.fits = true};
  }

 private:
  static std::string Spell(const CapabilityRequest& request) {
    return absl::StrCat(request.name, "=", absl::StrJoin(request.values, "|"));
  }

  std::vector<CapabilityRequest> requests_;
};

}  // namespace

Platform PlatformOf(const Feature& feature) {
  const Feature::Elements fields = feature.attributes();
  return Platform::Of(fields.Get("os"), fields.Get("architecture"), fields.Get("windowsBuild"));
}

CheckPtr SpecCheck(ImageNeedsPtr needs, const std::vector<std::string>& tags, bool required) {
  return std::make_shared<SpecRequirement>(std::move(needs), tags, required);
}

CheckPtr PlatformCheck(ImageNeedsPtr needs) {
  return std::make_shared<PlatformRequirement>(std::move(needs));
}

CheckPtr DeclaredCheck(std::vector<std::string> names) {
  return std::make_shared<DeclaredRequirement>(std::move(names));
}

CheckPtr CapabilityCheck(std::vector<CapabilityRequest> requests) {
  return std::make_shared<CapabilityRequirement>(std::move(requests));
}

CheckPtr PerPlatformCheck(std::map<Platform, CheckPtr> checks, OtherPlatforms others) {
  return std::make_shared<PerPlatformRequirement>(std::move(checks), std::move(others));
}

}  // namespace nodefit::matcher
