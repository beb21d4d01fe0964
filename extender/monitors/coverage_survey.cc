#include "extender/monitors/coverage_survey.h"

#include <algorithm>
#include <utility>

#include "extender/decision/workloads/coverage.h"
#include "extender/io/kube/pods.h"
#include "extender/io/system/log.h"

namespace nodefit::monitors {
namespace {

constexpr metrics::Family kCoveredPods = {"nodefit_coverage_pods",
                                          "Pods, by how their least covered image is checked."};
constexpr metrics::Family kCoveredImages = {"nodefit_coverage_images",
                                            "The images that Pods run, by how they are checked."};

// Takes a cached result of any age, and does not mark it as in use. Otherwise each survey would
// have every image in the cluster refreshed for minutes.
class LastResults : public images::ImageSource {
 public:
  explicit LastResults(images::ImageStore& store) : reader_(store) {}

  images::ImageState Get(const images::ImageKey& key, const images::Requester& requester) override {
    std::optional<images::ImageState> last = reader_.LastResult(key);
    return last ? *std::move(last) : reader_.Get(key, requester);
  }

 private:
  images::ImageStore::Reader reader_;
};

}  // namespace

CoverageSurvey::CoverageSurvey(const control::Context& context)
    : Controller(context, {"coverage", 1, 1},
                 {&context.views.changed(), &context.images.changed()}),
      context_(context),
      started_(Now()) {
  context.registry.AddCollector([this](const metrics::Registry::Report& report) {
    const MutexLock lock(mutex_);
    for (const auto& [name, count] : counts_.pods)
      report(kCoveredPods, {{"coverage", name}}, static_cast<double>(count));
    for (const auto& [name, count] : counts_.images)
      report(kCoveredImages, {{"coverage", name}}, static_cast<double>(count));
  });
}

absl::Duration CoverageSurvey::Reconcile() {
  // A replica that has just started has more urgent things to list and to look up.
  constexpr absl::Duration kFirstDelay = absl::Minutes(2);
  const cluster::ViewPtr view = context_.views.Latest();
  const absl::Duration interval = view->config->coverage_interval;
  if (interval == absl::ZeroDuration()) {
    Report({});
    return kIdle;
  }
  if (!view->synced) return kIdle;
  const absl::Duration short_interval = std::min(interval, kFirstDelay);
  const auto next_list = [&] { return std::max(started_ + short_interval, last_list_ + interval); };
  const absl::Time start = Now();
  if (start >= next_list()) {
    last_list_ = start;
    // After a failure the next attempt does not wait for a whole interval.
    if (!ListPods(*view)) last_list_ -= interval - short_interval;
  }
  if (listed_ && start >= next_count_) {
    if (std::optional<Counts> counts = Count(*view)) Report(*std::move(counts));
    next_count_ = Now() + 20 * (Now() - start);
    if (listed_) return std::min(next_list() - Now(), images::KeepInUseEvery(*view->config));
  }
  return (listed_ ? std::min(next_list(), next_count_) : next_list()) - Now();
}

void CoverageSurvey::Report(Counts counts) {
  listed_.reset();
  const MutexLock lock(mutex_);
  counts_ = std::move(counts);
}

bool CoverageSurvey::ListPods(const cluster::View& view) {
  listed_.emplace();
  const absl::Status status = kube::ListPods(
      context_.api, {.fields = kube::kUnfinished},
      [&](const doc::Value& pod) { listed_->Add(pod, view); }, &context_.queue.stopping());
  if (status.ok()) return true;
  listed_.reset();
  if (!context_.queue.stopping())
    Log(LogLevel::kWarning, "cannot measure coverage", {{"error", status.message()}});
  return false;
}

std::optional<CoverageSurvey::Counts> CoverageSurvey::Count(const cluster::View& view) {
  const config::Config& config = *view.config;
  Counts counts{.pods = {{"exempt", 0}, {"unserved", 0}}};
  for (const char* name : workloads::kCoverageNames) counts.pods[name] = counts.images[name] = 0;
  std::map<std::string, workloads::Coverage> images;
  LastResults results(context_.images);
  // A few look-ups at a time leave the registries to the Pods that are waiting for one.
  constexpr size_t kMostPending = 8;
  size_t pending = 0;
  for (size_t shape = 0; shape < listed_->size() && pending < kMostPending; ++shape) {
    const decision::Pod& pod = listed_->pods()[shape];
    const bool exempt = pod.IsExempt(config);
    if (exempt || (!config.Serves(pod.scheduler_name) && !config.steering.enabled)) {
      counts.pods[exempt ? "exempt" : "unserved"] += listed_->count(shape);
      continue;
    }
    const decision::PodNeeds needs = decision::NeedsOf(pod, view, results);
    pending += needs.pending_lookups.size();
    workloads::Coverage least =
        pod.images.empty() ? workloads::Coverage::kNone : workloads::Coverage::kSpec;
    for (const decision::PodImage& image : needs.images) {
      if (image.is_volume) continue;
      const workloads::Coverage coverage = workloads::CoverageOf(image, needs);
      least = std::min(least, coverage);
      workloads::Coverage& known = images.try_emplace(image.name, coverage).first->second;
      known = std::min(known, coverage);
    }
    counts.pods[NameOf(least)] += listed_->count(shape);
  }
  if (pending != 0) return std::nullopt;
  for (const auto& [name, coverage] : images) ++counts.images[NameOf(coverage)];
  return counts;
}

}  // namespace nodefit::monitors
