#include "extender/policy/decision_metrics.h"

namespace nodefit::policy {
namespace {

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
    "Images that filter let through without a check because their look-up failed."};
constexpr std::array<const char*, 2> kModeLabels = {"audit", "enforce"};

void AddTo(metrics::Counter& counter, size_t count) {
  if (count != 0) counter.Increment(static_cast<double>(count));
}

}  // namespace

DecisionMetrics::DecisionMetrics(metrics::Registry& registry)
    : registry_(registry),
      exempt_(registry.counter(kDecisions, {{"result", "exempt"}})),
      all_fit_(registry.counter(kDecisions, {{"result", "all_fit"}})),
      some_fit_(registry.counter(kDecisions, {{"result", "some_fit"}})),
      none_fit_(registry.counter(kDecisions, {{"result", "none_fit"}})),
      audited_(registry.counter(kDecisions, {{"result", "audited"}})),
      cache_hits_(registry.counter(kVerdictCache, {{"result", "hit"}})),
      cache_updates_(registry.counter(kVerdictCache, {{"result", "update"}})),
      cache_misses_(registry.counter(kVerdictCache, {{"result", "miss"}})) {
  for (size_t reason = 0; reason < kReasonNames.size(); ++reason) {
    for (size_t mode = 0; mode < kModeLabels.size(); ++mode) {
      rejections_[reason][mode] = &registry.counter(
          kRejections, {{"reason", kReasonNames[reason]}, {"mode", kModeLabels[mode]}});
    }
  }
  for (const char* cause : images::kFailureKinds) {
    unchecked_[cause] = &registry.counter(kUnchecked, {{"cause", cause}});
  }
}

void DecisionMetrics::CountCacheUse(const Decider::CacheUse& use) {
  AddTo(cache_hits_, use.hits);
  AddTo(cache_updates_, use.updates);
  AddTo(cache_misses_, use.misses);
}

void DecisionMetrics::CountFilter(const Decision& decision, const std::vector<Slot>& slots,
                                  size_t passed) {
  for (const Decision::Image& image : decision.images()) {
    if (!image.checked) unchecked_[images::FailureKind(image.state.failure)]->Increment();
  }
  if (decision.all_fit()) {
    (decision.exempt() ? exempt_ : all_fit_).Increment();
  } else {
    CountRejections(decision, slots, passed);
  }
}

void DecisionMetrics::CountRejections(const Decision& decision, const std::vector<Slot>& slots,
                                      size_t passed) {
  // As a bitmap, the rejected nodes are counted without a branch on whether each one fits.
  matcher::Bitmap unfit(decision.fitting().size());
  size_t unknown = 0;
  for (const Slot slot : slots) {
    if (slot == matcher::kNoSlot) {
      ++unknown;
    } else {
      unfit[slot / matcher::kSlotsPerPage] |= matcher::BitOf(slot);
    }
  }
  for (size_t i = 0; i < unfit.size(); ++i) unfit[i] &= ~decision.fitting()[i];

  const matcher::VerdictTable& groups = decision.groups();
  std::array<std::array<size_t, 2>, kReasonNames.size()> by_reason = {};
  std::vector<std::array<size_t, 2>> by_group(groups.outcomes().size());
  matcher::ForEachSlot(unfit, [&](Slot slot) {
    const size_t mode = decision.Passes(slot) ? 0 : 1;
    ++by_reason[static_cast<size_t>(decision.CauseOf(slot).reason)][mode];
    if (!matcher::Contains(groups.pending(), slot)) ++by_group[groups.outcome_index(slot)][mode];
  });
  if (!decision.Fits(matcher::kNoSlot)) {
    by_reason[static_cast<size_t>(decision.CauseOf(matcher::kNoSlot).reason)]
             [decision.Passes(matcher::kNoSlot) ? 0 : 1] += unknown;
  }

  size_t audited = 0;
  for (size_t mode = 0; mode < kModeLabels.size(); ++mode) {
    for (size_t reason = 0; reason < by_reason.size(); ++reason) {
      AddTo(*rejections_[reason][mode], by_reason[reason][mode]);
      if (mode == 0) audited += by_reason[reason][mode];
    }
    for (size_t group = 0; group < by_group.size(); ++group) {
      if (by_group[group][mode] == 0) continue;
      AddTo(*PoolCounters(groups.outcomes()[group].text)[mode], by_group[group][mode]);
    }
  }
  if (passed == slots.size()) {
    (audited == 0 ? all_fit_ : audited_).Increment();
  } else {
    (passed == 0 ? none_fit_ : some_fit_).Increment();
  }
}

const DecisionMetrics::ByMode& DecisionMetrics::PoolCounters(const std::string& group) {
  if (const auto known = pools_.find(group); known != pools_.end()) return known->second;
  if (pools_.size() >= metrics::Registry::kMaxSeries) pools_.clear();
  ByMode& counters = pools_[group];
  const size_t space = group.find(' ');
  for (size_t mode = 0; mode < kModeLabels.size(); ++mode) {
    counters[mode] = &registry_.counter(kPoolRejections, {{"pool", group.substr(space + 1)},
                                                          {"kubelet_minor", group.substr(0, space)},
                                                          {"stage", "filter"},
                                                          {"mode", kModeLabels[mode]}});
  }
  return counters;
}

}  // namespace nodefit::policy
