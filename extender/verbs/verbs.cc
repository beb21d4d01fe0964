#include "extender/verbs/verbs.h"

namespace nodefit::verbs {

void Verbs::FindSlots(const matcher::Snapshot& index) {
  const std::vector<OfferedNode>& nodes = request_.nodes();
  slots_.resize(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) slots_[i] = index.Find(nodes[i].name);
}

policy::Decision Verbs::Decide(const policy::Pod& pod, const cluster::View& view) {
  policy::Decision decision = decider_.Decide(pod, view);
  metrics_.CountCacheUse(decider_.TakeCacheUse());
  return decision;
}

}  // namespace nodefit::verbs
