#include "extender/metrics/registry.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <variant>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "matcher/doc/text.h"
#include "prometheus/metric_family.h"
#include "prometheus/text_serializer.h"

namespace nodefit::metrics {
namespace {

// Gathers one scrape's values by family.
class Exposition {
 public:
  // Null if the family is full.
  prometheus::ClientMetric* Add(const Family& family, const Labels& labels,
                                prometheus::MetricType type) {
    prometheus::MetricFamily& entry = families_[family.name];
    if (entry.metric.empty()) entry = {family.name, family.help, type};
    if (entry.metric.size() > Registry::kMaxSeries) return nullptr;
    prometheus::ClientMetric& metric = entry.metric.emplace_back();
    for (const auto& [name, value] : labels) metric.label.push_back({name, doc::Printable(value)});
    return &metric;
  }

  void AddValue(const Family& family, const Labels& labels, double value) {
    const bool counts = absl::EndsWith(family.name, "_total");
    prometheus::ClientMetric* metric = Add(
        family, labels, counts ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge);
    if (metric != nullptr) metric->counter.value = metric->gauge.value = value;
  }

  std::string Text() && {
    std::vector<prometheus::MetricFamily> all;
    all.reserve(families_.size());
    for (auto& [name, family] : families_) all.push_back(std::move(family));
    return prometheus::TextSerializer().Serialize(all);
  }

 private:
  std::map<std::string, prometheus::MetricFamily> families_;
};

}  // namespace

struct Registry::Series {
  Family family;
  Labels labels;
  const Series* older;
  std::variant<Counter, Gauge, Histogram> value;
};

void Histogram::Observe(absl::Duration duration) {
  const auto* bound =
      std::lower_bound(kBounds.begin(), kBounds.end(), absl::ToDoubleSeconds(duration));
  counts_[bound - kBounds.begin()].fetch_add(1, std::memory_order_relaxed);
  nanoseconds_.fetch_add(absl::ToInt64Nanoseconds(duration), std::memory_order_relaxed);
}

Registry::Registry() = default;
Registry::~Registry() = default;

template <typename T>
T& Registry::Find(const Family& family, Labels labels) {
  const std::lock_guard lock(mutex_);
  auto& all = families_[family.name];
  if (all.size() >= kMaxSeries && !all.contains(labels)) {
    for (auto& [name, value] : labels) value = "other";
  }
  std::unique_ptr<Series>& series = all[labels];
  if (series == nullptr) {
    series = std::make_unique<Series>();
    series->family = family;
    series->labels = std::move(labels);
    series->older = newest_;
    series->value.emplace<T>();
    newest_ = series.get();
  }
  return std::get<T>(series->value);
}

Counter& Registry::counter(const Family& family, Labels labels) {
  return Find<Counter>(family, std::move(labels));
}

Gauge& Registry::gauge(const Family& family, Labels labels) {
  return Find<Gauge>(family, std::move(labels));
}

Histogram& Registry::histogram(const Family& family, Labels labels) {
  return Find<Histogram>(family, std::move(labels));
}

void Registry::AddCollector(std::function<void(const Report&)> collect) {
  collectors_.push_back(std::move(collect));
}

std::string Registry::Scrape() const {
  Exposition exposition;
  for (const Series* series = newest_; series != nullptr; series = series->older) {
    if (const auto* count = std::get_if<Counter>(&series->value)) {
      exposition.AddValue(series->family, series->labels, count->Value());
    } else if (const auto* level = std::get_if<Gauge>(&series->value)) {
      exposition.AddValue(series->family, series->labels, level->Value());
    } else if (prometheus::ClientMetric* metric = exposition.Add(
                   series->family, series->labels, prometheus::MetricType::Histogram)) {
      const auto& source = std::get<Histogram>(series->value);
      prometheus::ClientMetric::Histogram& out = metric->histogram;
      out.sample_sum = static_cast<double>(source.nanoseconds_.load()) / 1e9;
      for (size_t i = 0; i < source.counts_.size(); ++i) {
        out.sample_count += source.counts_[i];
        out.bucket.push_back({out.sample_count, i < Histogram::kBounds.size()
                                                    ? Histogram::kBounds[i]
                                                    : std::numeric_limits<double>::infinity()});
      }
    }
  }
  for (const auto& collect : collectors_) {
    collect([&](const Family& family, const Labels& labels, double value) {
      exposition.AddValue(family, labels, value);
    });
  }
  return std::move(exposition).Text();
}

void AddProcessMetrics(Registry& registry, const std::string& version) {
  registry
      .gauge({"nodefit_build_info", "Always 1; the label is the version."}, {{"version", version}})
      .Set(1);
  registry.gauge({"nodefit_process_start_time_seconds", "When the process started, in Unix time."})
      .SetToCurrentTime();
  registry.AddCollector([](const Registry::Report& report) {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    report({"nodefit_process_cpu_seconds_total", "User and system CPU time."}, {},
           absl::ToDoubleSeconds(absl::DurationFromTimeval(usage.ru_utime) +
                                 absl::DurationFromTimeval(usage.ru_stime)));
    double all_pages = 0;
    double resident_pages = 0;
    if (std::ifstream("/proc/self/statm") >> all_pages >> resident_pages) {
      report({"nodefit_process_resident_memory_bytes", "Resident memory."}, {},
             resident_pages * static_cast<double>(sysconf(_SC_PAGESIZE)));
    }
  });
}

}  // namespace nodefit::metrics
