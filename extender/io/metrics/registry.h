#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "matcher/base/mutex.h"
#include "prometheus/counter.h"
#include "prometheus/gauge.h"

namespace nodefit::metrics {

using Counter = prometheus::Counter;
using Gauge = prometheus::Gauge;
// No value may be the name of a node, Pod or image.
using Labels = std::vector<std::pair<std::string, std::string>>;

struct Family {
  const char* name;
  const char* help;
};

// Counts durations without a lock. prometheus-cpp's own histogram takes one for each observation.
class Histogram {
 public:
  static constexpr std::array<double, 17> kBounds = {50e-6, 100e-6, 250e-6, 500e-6, 1e-3, 2.5e-3,
                                                     5e-3,  10e-3,  25e-3,  50e-3,  0.1,  0.25,
                                                     0.5,   1,      2.5,    5,      10};

  void Observe(absl::Duration duration);

 private:
  friend class Registry;
  std::array<std::atomic<uint64_t>, kBounds.size() + 1> counts_ = {};
  std::atomic<int64_t> nanoseconds_ = 0;
};

class Families;

// Holds a process's metrics. A scrape never makes a scheduling call wait.
//
// prometheus-cpp locks a family both to collect it and to find a series in it. Gauges are looked up
// only at start, so they live in its families. Scheduling calls do look up counters, such as those
// of a new pool, so counters and histograms are in a list that a scrape reads without a lock.
//
// Past kMaxSeries in one family, new series share one whose labels all read "other".
// Thread-safe.
class Registry {
 public:
  static constexpr size_t kMaxSeries = 1000;

  // Receives a value that is worked out for one scrape. A name ending in _total is a counter.
  using Report = std::function<void(const Family& family, const Labels& labels, double value)>;

  Registry();
  Registry(const Registry&) = delete;
  Registry& operator=(const Registry&) = delete;
  ~Registry();

  // Each finds or creates a series, which lives as long as the registry. Keep the reference.
  // gauge() may wait for a scrape, so a scheduling call must not call it; using a Gauge never
  // waits.
  Counter& counter(const Family& family, Labels labels = {});
  Gauge& gauge(const Family& family, Labels labels = {});
  Histogram& histogram(const Family& family, Labels labels = {});

  // REQUIRES: no scrape has begun, and what `collect` uses outlives the last one.
  void AddCollector(std::function<void(const Report&)> collect);

  // In the Prometheus text format.
  std::string Scrape() const;

 private:
  struct Series;

  template <typename T>
  T& Find(const Family& family, Labels labels);

  const std::unique_ptr<Families> gauges_;
  Mutex mutex_;  // A scrape never takes it.
  std::map<std::string, std::map<Labels, std::unique_ptr<Series>>> series_by_family_
      ABSL_GUARDED_BY(mutex_);
  std::atomic<const Series*> newest_ = nullptr;  // Heads a list of those series that only grows.
  std::vector<std::function<void(const Report&)>> collectors_;
};

// Adds the build's version and the process's memory and CPU time.
void AddProcessMetrics(Registry& registry, const std::string& version);

}  // namespace nodefit::metrics
