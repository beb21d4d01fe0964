#include "extender/decision/verdicts/decision_metrics.h"

namespace nodefit::decision {
namespace {

using matcher::kReasonNames;

constexpr metrics::Family kDecisions = {"nodefit_decisions_total",
                                        "Filter calls, by how many of the offered nodes fit."};
constexpr metrics::Family kRejections = {
    "nodefit_rejections_total",
    "Nodes that filter rejected, or under audit would have, by reason."};
constexpr metrics::Family kVerdictCache = {
    "nodefit_verdict_cache_requests_total",
    "Requests for cached verdicts; an update evaluates only the nodes that changed."};
constexpr metrics::Family kUnchecked = {
    "nodefit_unchecked_images_total",
    "Images let through without a check because their look-up failed."};
constexpr std::array<const char*, 2> kModeLabels = {"audit", "enforce"};

void AddTo(metrics::Counter& counter, size_t count) {
  if (count != 0) counter.Increment(static_cast<double>(count));
}

}  // namespace

UncheckedImages::UncheckedImages(metrics::Registry& registry) {
  for (const char* cause : images::kFailureKinds)
    by_cause_[cause] = &registry.counter(kUnchecked, {{"cause", cause}});
}

void UncheckedImages::Count(const PodNeeds& needs) const {
  for (const PodImage& image : needs.images) {
    if (image.unchecked() && !image.state.pending)
      by_cause_.at(images::FailureKind(image.state.failure))->Increment();
  }
}

DecisionMetrics::DecisionMetrics(metrics::Registry& registry)
    : exempt_(registry.counter(kDecisions, {{"result", "exempt"}})),
      all_fit_(registry.counter(kDecisions, {{"result", "all_fit"}})),
      some_fit_(registry.counter(kDecisions, {{"result", "some_fit"}})),
      none_fit_(registry.counter(kDecisions, {{"result", "none_fit"}})),
      audited_(registry.counter(kDecisions, {{"result", "audited"}})),
      cache_hits_(registry.counter(kVerdictCache, {{"result", "hit"}})),
      cache_updates_(registry.counter(kVerdictCache, {{"result", "update"}})),
      cache_misses_(registry.counter(kVerdictCache, {{"result", "miss"}})),
      unchecked_(registry),
      pools_(registry, "filter") {
  for (size_t reason = 0; reason < kReasonNames.size(); ++reason) {
    for (size_t mode = 0; mode < kModeLabels.size(); ++mode) {
      rejections_[reason][mode] = &registry.counter(
          kRejections, {{"reason", kReasonNames[reason]}, {"mode", kModeLabels[mode]}});
    }
  }
}

void DecisionMetrics::CountCacheUse(const Decider::CacheUse& use) {
  AddTo(cache_hits_, use.hits);
  AddTo(cache_updates_, use.updates);
  AddTo(cache_misses_, use.misses);
}

void DecisionMetrics::CountFilter(const Decision& decision, const std::vector<Slot>& slots,
                                  size_t passed) {
  unchecked_.Count(decision.needs());
  if (decision.all_fit()) {
    (decision.needs().exempt ? exempt_ : all_fit_).Increment();
  } else {
    CountRejections(decision, slots, passed);
  }
}

void DecisionMetrics::CountRejections(const Decision& decision, const std::vector<Slot>& slots,
                                      size_t passed) {
  // As a bitmap, the rejected nodes are counted without a branch on whether each one fits.
  matcher::Bitmap offered(decision.fitting().size());
  size_t unknown = 0;
  for (const Slot slot : slots) {
    if (slot == matcher::kNoSlot) {
      ++unknown;
    } else {
      offered[slot / matcher::kSlotsPerPage] |= matcher::BitOf(slot);
    }
  }
  const bool unknown_audited = decision.Passes(matcher::kNoSlot);
  if (decision.Fits(matcher::kNoSlot)) unknown = 0;
  const Reason unknown_reason = decision.hold().value_or(Reason::kUnknownNode);
  AddTo(*rejections_[static_cast<size_t>(unknown_reason)][unknown_audited ? 0 : 1], unknown);

  matcher::Bitmap audited(offered.size());
  matcher::Bitmap enforced(offered.size());
  for (size_t i = 0; i < offered.size(); ++i) {
    audited[i] = offered[i] & decision.passing()[i] & ~decision.fitting()[i];
    enforced[i] = offered[i] & ~decision.passing()[i];
  }
  const bool any_audited = matcher::HasMore(audited, {}) || (unknown_audited && unknown != 0);
  if (any_audited) CountNodes(decision, audited, 0);
  CountNodes(decision, enforced, 1);
  if (passed == slots.size()) {
    (any_audited ? audited_ : all_fit_).Increment();
  } else {
    (passed == 0 ? none_fit_ : some_fit_).Increment();
  }
}

void DecisionMetrics::CountNodes(const Decision& decision, const matcher::Bitmap& unfit,
                                 size_t mode) {
  const auto by_reason = decision.CountReasons(unfit);
  for (size_t reason = 0; reason < by_reason.size(); ++reason) {
    AddTo(*rejections_[reason][mode], by_reason[reason]);
  }
  // A wait that ends by itself says nothing about a pool.
  if (decision.hold() && PassesByItself(*decision.hold())) return;
  const NodeGroups& groups = decision.groups();
  std::vector<size_t> by_group(groups.groups().size());
  matcher::ForEachSlot(unfit, [&](Slot slot) { ++by_group[groups.IndexOf(slot)]; });
  for (size_t group = 0; group < by_group.size(); ++group) {
    if (by_group[group] != 0) pools_.Add(groups.groups()[group], mode == 1, by_group[group]);
  }
}

}  // namespace nodefit::decision
