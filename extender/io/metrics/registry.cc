#include "extender/io/metrics/registry.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <variant>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "extender/io/metrics/families.h"
#include "prometheus/histogram.h"
#include "prometheus/text_serializer.h"

namespace nodefit::metrics {
namespace {

// The labels of the one series that stands for all those past the limit.
Labels OverflowLabels(Labels labels) {
  for (auto& [name, value] : labels) value = "other";
  return labels;
}

// A value past the limit is dropped, since the sum of such values may mean nothing.
void AddReported(const Family& family, const Labels& labels, double value, Families& scrape) {
  if (absl::EndsWith(family.name, "_total")) {
    auto* counter = scrape.Find<Counter>(family, labels, Registry::kMaxSeries);
    if (counter != nullptr) counter->Increment(value);
  } else if (auto* gauge = scrape.Find<Gauge>(family, labels, Registry::kMaxSeries)) {
    gauge->Set(value);
  }
}

}  // namespace

struct Registry::Series {
  Family family;
  Labels labels;
  const Series* older;
  std::variant<Counter, Histogram> value;
};

void Histogram::Observe(absl::Duration duration) {
  const auto* bound =
      std::lower_bound(kBounds.begin(), kBounds.end(), absl::ToDoubleSeconds(duration));
  counts_[bound - kBounds.begin()].fetch_add(1, std::memory_order_relaxed);
  nanoseconds_.fetch_add(absl::ToInt64Nanoseconds(duration), std::memory_order_relaxed);
}

Registry::Registry() : gauges_(std::make_unique<Families>()) {}
Registry::~Registry() = default;

template <typename T>
T& Registry::Find(const Family& family, Labels labels) {
  const MutexLock lock(mutex_);
  auto& all = series_by_family_[family.name];
  if (all.size() >= kMaxSeries && !all.contains(labels)) labels = OverflowLabels(std::move(labels));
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
  if (auto* own = gauges_->Find<Gauge>(family, labels, kMaxSeries)) return *own;
  return *gauges_->Find<Gauge>(family, OverflowLabels(std::move(labels)));
}

Histogram& Registry::histogram(const Family& family, Labels labels) {
  return Find<Histogram>(family, std::move(labels));
}

void Registry::AddCollector(std::function<void(const Report&)> collect) {
  collectors_.push_back(std::move(collect));
}

std::string Registry::Scrape() const {
  // No other thread sees these families, so their locks hold nobody up.
  Families scrape;
  for (const Series* series = newest_; series != nullptr; series = series->older) {
    if (const auto* count = std::get_if<Counter>(&series->value)) {
      scrape.Find<Counter>(series->family, series->labels)->Increment(count->Value());
      continue;
    }
    const auto& durations = std::get<Histogram>(series->value);
    scrape.Find<prometheus::Histogram>(series->family, series->labels)
        ->ObserveMultiple(std::vector<double>(durations.counts_.begin(), durations.counts_.end()),
                          static_cast<double>(durations.nanoseconds_.load()) / 1e9);
  }
  for (const auto& collect : collectors_) {
    collect([&scrape](const Family& family, const Labels& labels, double value) {
      AddReported(family, labels, value, scrape);
    });
  }
  std::vector<prometheus::MetricFamily> all = scrape.Collect();
  std::vector<prometheus::MetricFamily> gauges = gauges_->Collect();
  std::move(gauges.begin(), gauges.end(), std::back_inserter(all));
  std::sort(all.begin(), all.end(), [](const auto& a, const auto& b) { return a.name < b.name; });
  return prometheus::TextSerializer().Serialize(all);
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
