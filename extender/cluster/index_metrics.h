#pragma once

#include <cstddef>

#include "extender/cluster/view.h"
#include "extender/io/metrics/registry.h"

namespace nodefit::cluster {

// Reports the size and state of the index, overall and by pool and kubelet minor.
void ReportIndexMetrics(const View& view, size_t distinct_features,
                        const metrics::Registry::Report& report);

}  // namespace nodefit::cluster
