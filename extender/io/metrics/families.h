#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "extender/io/metrics/registry.h"
#include "matcher/base/mutex.h"
#include "prometheus/metric_family.h"
#include "prometheus/registry.h"

namespace nodefit::metrics {

// A registry of prometheus-cpp, with a limit on the series of each family and with label values
// made printable. Thread-safe, but Find() waits for Collect(), as it does in that library.
class Families {
 public:
  static constexpr size_t kNoLimit = static_cast<size_t>(-1);

  // Finds or creates a series. Null if it is new and its family has `limit` series already.
  // T is prometheus-cpp's Counter, Gauge or Histogram; the last has the bounds of our Histogram.
  template <typename T>
  T* Find(const Family& family, const Labels& labels, size_t limit = kNoLimit);

  std::vector<prometheus::MetricFamily> Collect() const;

 private:
  struct Shape {
    size_t series_count = 0;
    std::vector<std::string> label_names;  // In the order in which the first series gave them.
  };

  mutable Mutex mutex_;  // Also keeps shapes_ in step with registry_.
  prometheus::Registry registry_;
  std::map<std::string, Shape> shapes_ ABSL_GUARDED_BY(mutex_);  // By the family's name.
};

}  // namespace nodefit::metrics
