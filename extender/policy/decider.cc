#include "extender/policy/decider.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "matcher/doc/text.h"
#include "matcher/features/names.h"

namespace nodefit::policy {
namespace {

bool IsExempt(const Pod& pod, const config::Config& config) {
  return pod.node_critical || config.IsExempt(pod.ns);
}

// What is known of one of a Pod's images.
struct ResolvedImage {
  const config::ImageRule& rule;
  images::ImageState state;
  images::ImageKey key;
};

ResolvedImage Resolve(const std::string& image, const Pod& pod, const config::Config& config,
                      images::ImageSource& source) {
  absl::StatusOr<oci::Reference> reference = oci::Reference::Parse(image);
  ResolvedImage resolved{reference.ok() ? config.RuleFor(*reference) : config.RuleForText(image)};
  if (resolved.rule.skip) return resolved;
  if (resolved.rule.spec != nullptr) {
    resolved.state.needs =
        std::make_shared<const images::ImageNeeds>(images::ImageNeeds{.spec = resolved.rule.spec});
  } else if (!reference.ok()) {
    resolved.state.failure = reference.status();
  } else {
    resolved.key.reference = *std::move(reference);
    if (!pod.pull_secrets.empty() && config.MayReadPullSecrets(pod.ns)) {
      resolved.key.ns = pod.ns;
      resolved.key.pull_secrets = pod.pull_secrets;
    }
    resolved.state = source.Get(resolved.key);
  }
  return resolved;
}

}  // namespace

// One call of Decide().
class Decider::Builder {
 public:
  Builder(Decider& decider, const Pod& pod, const cluster::View& view)
      : decider_(decider), pod_(pod), view_(view), config_(*view.config) {}

  Decision Build() && {
    decision_.exempt_ = IsExempt(pod_, config_);
    if (!decision_.exempt_) {
      AddRequests();
      for (const std::string& image : pod_.images) AddImage(image);
      CheckTags();
      if (decision_.constrained_ && !view_.synced) {
        Hold(Reason::kUnsynced, "nodefit is still loading the cluster's nodes");
      }
    }
    Combine();
    return std::move(decision_);
  }

 private:
  // Of several holds, one that a person must mend wins over one that will pass.
  void Hold(Reason reason, std::string text) {
    decision_.provisional_ |= reason == Reason::kUnsynced || reason == Reason::kLookupPending;
    if (decision_.hold_ && *decision_.hold_ >= reason) return;
    decision_.hold_ = reason;
    decision_.hold_text_ = std::move(text);
  }

  void HoldForDraining(const std::string& feature) {
    Hold(Reason::kDraining, absl::StrCat("nodefit places no new Pod that needs the feature ",
                                         feature, ", which is being rolled back"));
  }

  // A spec that has a way to do without the feature holds no Pod.
  void CheckDraining(const images::ImageNeeds& needs) {
    for (const std::string& name : config_.declared.draining) {
      bool all_need_it = true;
      needs.ForEachSpec([&](const matcher::Program& spec) {
        all_need_it &= spec.AlwaysRequires(matcher::kDeclaredFeatures, name, decision_.tags_);
      });
      if (all_need_it) HoldForDraining(name);
    }
  }

  const matcher::VerdictTable& Require(const CheckPtr& check, std::string needed_by) {
    decision_.requirements_.push_back({decider_.Verdicts(check, view_), std::move(needed_by)});
    const matcher::VerdictTable& table = *decision_.requirements_.back().table;
    decision_.provisional_ |= !table.complete();
    return table;
  }

  void AddRequests() {
    absl::StatusOr<PodRequests> requests = ReadRequests(pod_, view_);
    if (!requests.ok()) {
      Hold(Reason::kInvalidAnnotation, std::string(requests.status().message()));
      requests = PodRequests{.declared_features = pod_.inferred_features};
    }
    decision_.tags_ = std::move(requests->tags);
    decision_.declared_features_ = std::move(requests->declared_features);
    for (const std::string& name : config_.declared.draining) {
      const std::vector<std::string>& needed = decision_.declared_features_;
      if (std::find(needed.begin(), needed.end(), name) != needed.end()) HoldForDraining(name);
    }
    if (!decision_.declared_features_.empty()) {
      decision_.constrained_ = true;
      Require(DeclaredCheck(decision_.declared_features_), "the Pod");
    }
    if (!requests->capabilities.empty()) {
      decision_.constrained_ = true;
      Require(CapabilityCheck(std::move(requests->capabilities)), "the Pod");
    }
  }

  void AddImage(const std::string& name) {
    ResolvedImage image = Resolve(name, pod_, config_, decider_.images_);
    Decision::Image& noted = decision_.images_.emplace_back(Decision::Image{name, image.state});
    const NeedsPtr& needs = image.state.needs;
    const auto shown = [&name] { return doc::Printable(name, 400); };
    if (image.state.pending) {
      decision_.pending_lookups_.push_back(std::move(image.key));
      return Hold(Reason::kLookupPending, "waiting for the registry to answer for " + shown());
    }
    if (needs == nullptr) {
      if (image.state.failure.ok()) return;
      noted.checked = image.rule.require_spec || image.rule.hold_on_failure;
      if (!noted.checked) return;
      return Hold(Reason::kLookupFailed,
                  absl::StrCat("nodefit cannot look up ", shown(), ": ",
                               doc::Printable(image.state.failure.message(), 400)));
    }
    if (config_.check_platform && !needs->platforms.empty()) Require(PlatformCheck(needs), name);
    if (needs->HasSpec()) {
      CheckDraining(*needs);
      decision_.constrained_ = true;
      const matcher::VerdictTable& table =
          Require(SpecCheck(needs, decision_.tags_, image.rule.require_spec), name);
      if (std::any_of(table.outcomes().begin(), table.outcomes().end(),
                      [](const matcher::Outcome& each) { return each.preference >= 0; })) {
        decision_.scored_.push_back(&table);
      }
    } else if (image.rule.require_spec) {
      Hold(Reason::kSpecRequired,
           absl::StrCat("nodefit requires a compatibility spec for ", shown(), ", which has none"));
    }
  }

  void CheckTags() {
    for (const std::string& tag : decision_.tags_) {
      const auto may_have_tag = [&tag](const Decision::Image& image) {
        const images::ImageState& state = image.state;
        return state.pending ||
               (state.needs != nullptr ? state.needs->HasTag(tag) : !state.failure.ok());
      };
      if (std::any_of(decision_.images_.begin(), decision_.images_.end(), may_have_tag)) continue;
      return Hold(Reason::kInvalidAnnotation,
                  absl::StrCat("invalid annotation ", kTagsAnnotation,
                               ": no image of the Pod has a set with the tag ", doc::Quoted(tag)));
    }
  }

  void Combine() {
    Decision& d = decision_;
    const matcher::Bitmap occupied = view_.index->Occupied();
    d.fitting_ = d.hold_ ? matcher::Bitmap(occupied.size()) : occupied;
    for (const Decision::Requirement& requirement : d.requirements_) {
      for (size_t i = 0; i < occupied.size(); ++i) d.fitting_[i] &= requirement.table->fits()[i];
    }
    d.unknown_fits_ = !d.hold_ && !d.constrained_;
    d.all_fit_ = d.unknown_fits_ && d.fitting_ == occupied;

    d.groups_ = decider_.Verdicts(GroupCheck(view_.config), view_);
    d.namespace_enforced_ = config_.NamespaceMode(pod_.ns) == config::Mode::kEnforce;
    // An unknown node may be in any pool, so it is enforced if some pool is.
    const config::ModeMap& pools = config_.rollout.pool_modes;
    d.unknown_enforced_ =
        d.namespace_enforced_ && (config_.PoolMode("*") == config::Mode::kEnforce ||
                                  std::any_of(pools.begin(), pools.end(), [](const auto& pool) {
                                    return pool.second == config::Mode::kEnforce;
                                  }));
    d.unknown_passes_ = d.unknown_fits_ || !d.unknown_enforced_;
    d.passing_ = occupied;
    for (size_t i = 0; i < occupied.size() && d.namespace_enforced_; ++i) {
      d.passing_[i] &= d.fitting_[i] | ~(d.groups_->fits()[i] | d.groups_->pending()[i]);
    }
  }

  Decider& decider_;
  const Pod& pod_;
  const cluster::View& view_;
  const config::Config& config_;
  Decision decision_;
};

Decision Decider::Decide(const Pod& pod, const cluster::View& view) {
  return Builder(*this, pod, view).Build();
}

std::shared_ptr<const matcher::VerdictTable> Decider::Verdicts(const CheckPtr& check,
                                                               const cluster::View& view) {
  std::shared_ptr<matcher::VerdictTable> table = cache_.Get(check->Key());
  if (table->version() == view.index->version() && table->complete()) {
    ++cache_use_.hits;
    return table;
  }
  ++(table->version() == 0 ? cache_use_.misses : cache_use_.updates);
  if (slow_lane_ == nullptr) {
    table->Update(*check, *view.index, kStepsPerIndex, matcher::VerdictTable::PastBudget::kGiveUp);
    return table;
  }
  // Once a check has proved costly, calls spend nothing more on it until the slow lane is done.
  table->Update(*check, *view.index, table->complete() ? kStepsPerCall : 0);
  if (!table->complete()) slow_lane_->Help(check, view.index, *table);
  return table;
}

void Prefetch(const Pod& pod, const config::Config& config, images::ImageSource& images) {
  if (IsExempt(pod, config)) return;
  for (const std::string& image : pod.images) Resolve(image, pod, config, images);
}

}  // namespace nodefit::policy
