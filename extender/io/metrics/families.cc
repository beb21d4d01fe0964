#include "extender/io/metrics/families.h"

#include <algorithm>
#include <type_traits>

#include "matcher/base/text.h"
#include "prometheus/histogram.h"

namespace nodefit::metrics {
namespace {

template <typename T>
auto BuilderOf() {
  if constexpr (std::is_same_v<T, Counter>) {
    return prometheus::BuildCounter();
  } else if constexpr (std::is_same_v<T, Gauge>) {
    return prometheus::BuildGauge();
  } else {
    return prometheus::BuildHistogram();
  }
}

}  // namespace

template <typename T>
T* Families::Find(const Family& family, const Labels& labels, size_t limit) {
  prometheus::Labels printable;
  for (const auto& [name, value] : labels) printable.emplace(name, Printable(value));
  const MutexLock lock(mutex_);
  prometheus::Family<T>& all =
      BuilderOf<T>().Name(family.name).Help(family.help).Register(registry_);
  if (!all.Has(printable)) {
    Shape& shape = shapes_[family.name];
    if (shape.series_count >= limit) return nullptr;
    if (++shape.series_count == 1) {
      for (const auto& [name, value] : labels) shape.label_names.push_back(name);
    }
  }
  if constexpr (std::is_same_v<T, prometheus::Histogram>) {
    return &all.Add(printable, std::vector(Histogram::kBounds.begin(), Histogram::kBounds.end()));
  } else {
    return &all.Add(printable);
  }
}

template Counter* Families::Find(const Family&, const Labels&, size_t);
template Gauge* Families::Find(const Family&, const Labels&, size_t);
template prometheus::Histogram* Families::Find(const Family&, const Labels&, size_t);

std::vector<prometheus::MetricFamily> Families::Collect() const {
  const MutexLock lock(mutex_);
  std::vector<prometheus::MetricFamily> families = registry_.Collect();
  // The library sorts labels by name. Scripts that search a scrape as text rely on our order.
  for (prometheus::MetricFamily& family : families) {
    const std::vector<std::string>& names = shapes_.at(family.name).label_names;
    const auto in_given_order = [&names](const auto& a, const auto& b) {
      return std::find(names.begin(), names.end(), a.name) <
             std::find(names.begin(), names.end(), b.name);
    };
    for (prometheus::ClientMetric& metric : family.metric) {
      std::sort(metric.label.begin(), metric.label.end(), in_given_order);
    }
  }
  return families;
}

}  // namespace nodefit::metrics
