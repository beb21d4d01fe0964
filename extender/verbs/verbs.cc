#include "extender/verbs/verbs.h"

namespace nodefit::verbs {

policy::Decision Verbs::Decide(const policy::Pod& pod, const cluster::View& view) {
  policy::Decision decision = decider_.Decide(pod, view);
  metrics_.CountCacheUse(decider_.TakeCacheUse());
  return decision;
}

}  // namespace nodefit::verbs
