#include "extender/cluster/feeds.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "extender/cluster/autoscalers.h"
#include "extender/cluster/claim_store.h"
#include "extender/cluster/lesson_store.h"
#include "extender/cluster/object_store.h"
#include "extender/cluster/profile_store.h"
#include "extender/io/http_client/url.h"
#include "extender/io/kube/config_map.h"
#include "extender/io/kube/lease.h"
#include "extender/io/kube/watch.h"
#include "extender/io/system/log.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/documents.h"

namespace nodefit::cluster {

struct Feeds::Feed {
  Feed(Feeds& feeds, kube::Reflector::Options options, std::unique_ptr<kube::Store> objects)
      : store(std::move(objects)),
        watch(Completed(std::move(options), feeds), feeds.api_, *store, feeds.registry_) {}
  Feed(Feeds& feeds, const char* resource, const std::string& path,
       std::unique_ptr<kube::Store> objects, bool optional = false)
      : Feed(feeds, {.resource = resource, .path = path, .optional = optional},
             std::move(objects)) {}

  // REQUIRES: it is one of `requirement_feeds_`.
  RequirementStore& requirements() const { return static_cast<RequirementStore&>(*store); }
  // REQUIRES: it is one of `claim_feeds_`.
  ClaimStore& claims() const { return static_cast<ClaimStore&>(*store); }

  // REQUIRES: it is `profiles_`.
  ProfileStore& profiles() const { return static_cast<ProfileStore&>(*store); }
  // REQUIRES: it is `examiner_lease_`.
  ExaminerLeaseStore& lease() const { return static_cast<ExaminerLeaseStore&>(*store); }

  // REQUIRES: it is `lessons_`.
  LessonStore& lessons() const { return static_cast<LessonStore&>(*store); }
  // REQUIRES: it is `node_pools_` or `autoscaler_status_`.
  NameStore& names() const { return static_cast<NameStore&>(*store); }

  static kube::Reflector::Options Completed(kube::Reflector::Options options, const Feeds& feeds) {
    options.watch_timeout = feeds.config_->watch_timeout;
    return options;
  }

  std::unique_ptr<kube::Store> store;
  kube::Watch watch;
};

std::vector<Feeds::Feed*> Feeds::All() const {
  std::vector<Feed*> feeds = {nodes_.get(), features_.get()};
  for (const std::unique_ptr<Feed>& feed : requirement_feeds_) feeds.push_back(feed.get());
  for (const std::unique_ptr<Feed>& feed : claim_feeds_) feeds.push_back(feed.get());
  feeds.insert(feeds.end(), {profiles_.get(), examiner_lease_.get(), lessons_.get(),
                             node_pools_.get(), autoscaler_status_.get()});
  std::erase(feeds, nullptr);
  return feeds;
}

Feeds::Feeds(kube::ApiClient& api, Reading reading, config::ConfigPtr config, ViewWriter writer,
             metrics::Registry& registry)
    : api_(api),
      reading_(reading),
      config_(std::move(config)),
      writer_(std::move(writer)),
      registry_(registry),
      requirement_stores_{writer_.requirements,
                          [this] {
                            writer_.nudge();
                            saver_.Nudge();
                          },
                          [this] { return ServerIsUp(); }} {
  nodes_ = std::make_unique<Feed>(*this, "nodes", kNodesPath,
                                  std::make_unique<ObjectStore<NodeObject>>(writer_));
  features_ = std::make_unique<Feed>(*this, "nodefeatures", kNodeFeaturesPath,
                                     std::make_unique<ObjectStore<FeatureObject>>(writer_));
  if (reading == Reading::kNodesOnly) return;
  profiles_ = std::make_unique<Feed>(*this, kProfilesResource, kProfilesPath,
                                     std::make_unique<ProfileStore>(Hooks()),
                                     /*optional=*/true);
  if (reading == Reading::kNodesAndProfiles) return;
  for (const bool cluster_wide : {false, true}) {
    auto store = std::make_unique<RequirementStore>(cluster_wide, requirement_stores_, registry_);
    const char* resource = store->resource();
    requirement_feeds_.push_back(std::make_unique<Feed>(
        *this, resource, absl::StrCat(kRequirementsApiPath, "/", resource), std::move(store),
        /*optional=*/true));
  }
  for (const bool of_templates : {false, true}) {
    claim_feeds_.push_back(ClaimFeed(of_templates, ""));
  }
}

Feeds::~Feeds() = default;

void Feeds::WatchExaminerLease() {
  const std::string& ns = config_->examiner.ns;
  const std::string leases =
      kube::LeasesPath(ns.empty() ? api_.connection().default_namespace : ns);
  examiner_lease_ = std::make_unique<Feed>(
      *this, "examiner_lease",
      kube::WithQuery(leases, "fieldSelector", absl::StrCat("metadata.name=", kExaminerLease)),
      std::make_unique<ExaminerLeaseStore>(Clock::Real(), writer_.nudge),
      /*optional=*/true);
}

void Feeds::WatchLessons() {
  const kube::ConfigMap config_map(api_, config_->rollout.state_namespace, kLessonsConfigMap);
  lessons_ = std::make_unique<Feed>(*this, "lessons", config_map.WatchPath(),
                                    std::make_unique<LessonStore>(Hooks()),
                                    /*optional=*/true);
}

void Feeds::WatchAutoscalers() {
  node_pools_ = std::make_unique<Feed>(*this, "nodepools", kNodePoolsPath,
                                       std::make_unique<NameStore>(Hooks()), /*optional=*/true);
  const kube::ConfigMap status(api_, kAutoscalerStatusNamespace, kAutoscalerStatusName);
  autoscaler_status_ =
      std::make_unique<Feed>(*this, "autoscaler_status", status.WatchPath(),
                             std::make_unique<NameStore>(Hooks()), /*optional=*/true);
}

bool Feeds::FillIn(View& view) const {
  using enum RequirementStore::Knowledge;
  view.lacks_requirements = view.awaits_requirements = false;
  for (const std::unique_ptr<Feed>& feed : requirement_feeds_) {
    const RequirementStore::Knowledge known = feed->requirements().knowledge();
    view.lacks_requirements |= known == kNothing || known == kSavedList;
    view.awaits_requirements |= known == kNothing;
  }
  if (!claim_feeds_.empty()) {
    view.gpu_claims.claims = claim_feeds_[0]->claims().Latest();
    view.gpu_claims.templates = claim_feeds_[1]->claims().Latest();
  }
  if (profiles_ != nullptr) view.profiles = profiles_->profiles().Latest();
  if (lessons_ != nullptr) view.lessons = lessons_->lessons().Latest();
  view.examiner_runs = examiner_lease_ != nullptr && examiner_lease_->lease().is_held() &&
                       view.profiles->listing == Listing::kDone;
  return FillInAutoscalers(view) && !view.awaits_requirements &&
         view.profiles->listing != Listing::kAwaited && view.lessons->listing != Listing::kAwaited;
}

bool Feeds::FillInAutoscalers(View& view) const {
  if (node_pools_ == nullptr) return true;
  const std::shared_ptr<const ObjectNames> pools = node_pools_->names().Latest();
  const std::shared_ptr<const ObjectNames> status = autoscaler_status_->names().Latest();
  view.has_node_pools = !pools->names.empty();
  view.has_autoscaler_status = !status->names.empty();
  return pools->listing != Listing::kAwaited && status->listing != Listing::kAwaited;
}

// Few of those who run a command may read them, and it learns from the Pods that it sees anyway.
void Feeds::ReadLessonsOnce() {
  const kube::ConfigMap config_map(api_, config_->rollout.state_namespace, kLessonsConfigMap);
  const auto lessons =
      std::make_shared<StoredLessons>(StoredLessons::From(config_map.Get().value_or(doc::Value())));
  writer_.enqueue([lessons](ViewDraft& draft) { draft.view.lessons = lessons; });
}

std::unique_ptr<Feeds::Feed> Feeds::ClaimFeed(bool of_templates, const std::string& ns) {
  auto store = std::make_unique<ClaimStore>(of_templates, Hooks(), registry_);
  const auto path = [&](const char* version) {
    return absl::StrCat("/apis/resource.k8s.io/", version, ns.empty() ? "" : "/namespaces/",
                        net::Escape(ns), "/", store->resource());
  };
  // Before Kubernetes 1.34 the API has only the other versions, and those only if turned on.
  kube::Reflector::Options options{
      .resource = store->resource(),
      .path = path("v1"),
      .other_paths = {path("v1beta2"), path("v1beta1"), path("v1alpha3")},
      .optional = true,
      .absent_interval = absl::Seconds(30)};
  return std::make_unique<Feed>(*this, std::move(options), std::move(store));
}

absl::Status Feeds::ListClaimsOnce(const std::string& own_namespace) {
  for (std::unique_ptr<Feed>& feed : claim_feeds_) {
    absl::Status status = feed->watch.reflector().List();
    if (absl::IsPermissionDenied(status) && !own_namespace.empty()) {
      feed = ClaimFeed(/*of_templates=*/feed != claim_feeds_[0], own_namespace);
      status = feed->watch.reflector().List();
    }
    if (status.ok() || feed->store->DoesWithout(status)) continue;
    return doc::WithContext(absl::StrCat("cannot list ", feed->claims().resource()), status);
  }
  return absl::OkStatus();
}

absl::Status Feeds::FetchServerVersion() {
  NODEFIT_ASSIGN_OR_RETURN(const doc::Value info,
                           api_.Do({.path = "/version", .cancelled = &version_loop_.stopping()}));
  writer_.enqueue([version = ServerVersion::From(info).Effective()](ViewDraft& draft) {
    draft.view.server_version = version;
  });
  return absl::OkStatus();
}

absl::Status Feeds::ListOnce(const std::string& own_namespace) {
  NODEFIT_RETURN_IF_ERROR(doc::WithContext("cannot list Nodes", nodes_->watch.reflector().List()));
  if (const absl::Status status = features_->watch.reflector().List(); absl::IsNotFound(status)) {
    features_->store->Missing();
  } else if (!status.ok()) {
    return doc::WithContext("cannot list NodeFeatures", status);
  }
  for (std::unique_ptr<Feed>& feed : requirement_feeds_) {
    absl::Status status = feed->watch.reflector().List();
    if (absl::IsPermissionDenied(status) && feed == requirement_feeds_[0] &&
        !own_namespace.empty()) {
      feed = std::make_unique<Feed>(
          *this, kRequirementsResource,
          absl::StrCat(kRequirementsApiPath, "/namespaces/", net::Escape(own_namespace), "/",
                       kRequirementsResource),
          std::make_unique<RequirementStore>(false, requirement_stores_, registry_),
          /*optional=*/true);
      status = feed->watch.reflector().List();
      if (status.ok()) {
        Log(LogLevel::kWarning, "this account sees the ImageRequirements of one namespace only",
            {{"namespace", own_namespace}});
      }
    }
    if (status.ok() || feed->store->DoesWithout(status)) continue;
    return doc::WithContext("cannot list ImageRequirements", status);
  }
  NODEFIT_RETURN_IF_ERROR(ListClaimsOnce(own_namespace));
  if (profiles_ != nullptr) {
    const absl::Status status = profiles_->watch.reflector().List();
    if (!status.ok() && !profiles_->store->DoesWithout(status))
      return doc::WithContext("cannot list ImageProfiles", status);
  }
  if (reading_ == Reading::kAll) ReadLessonsOnce();
  return FetchServerVersion();
}

void Feeds::Prepare(const std::string& cache_dir) {
  if (reading_ == Reading::kAll) {
    WatchExaminerLease();
    WatchLessons();
    if (config_->steering.enabled) WatchAutoscalers();
  }
  if (!cache_dir.empty()) {
    for (const std::unique_ptr<Feed>& feed : requirement_feeds_) {
      RequirementStore& store = feed->requirements();
      store.KeepIn(
          {absl::StrCat(cache_dir, "/", store.resource(), ".jsonl"), api_.connection().server});
    }
    saver_.Start([this, next_save = SteadyNow()]() mutable {
      if (const absl::Time now = SteadyNow(); now < next_save) return next_save - now;
      const absl::Time start = SteadyNow();
      const bool saved = SaveRequirementLists();
      // However large the lists are and however often they change, this takes a tenth of the time.
      next_save = start + 10 * (SteadyNow() - start);
      return saved ? absl::Hours(1) : absl::Seconds(10);
    });
  }
}

void Feeds::Start() {
  version_loop_.Start(
      [this] { return FetchServerVersion().ok() ? absl::Minutes(1) : absl::Seconds(1); });
  for (Feed* feed : All()) {
    feed->watch.loop().Start([this, feed] { return Step(*feed); });
  }
}

void Feeds::Stop() {
  version_loop_.RequestStop();
  for (Feed* feed : All()) feed->watch.loop().RequestStop();
  for (Feed* feed : All()) feed->watch.loop().Stop();
  version_loop_.Stop();
  saver_.Stop();
  SaveRequirementLists();
}

absl::Time Feeds::NodesHealthySince() const { return nodes_->watch.reflector().healthy_since(); }

bool Feeds::ServerIsUp() const {
  return std::min(nodes_->watch.reflector().healthy_since(),
                  features_->watch.reflector().healthy_since()) != absl::InfiniteFuture();
}

StoreHooks Feeds::Hooks() {
  return {writer_.nudge, [this] { return ServerIsUp(); }};
}

absl::Duration Feeds::Step(Feed& feed) {
  const bool was_up = ServerIsUp();
  const absl::Duration rest = feed.watch.reflector().Step();
  // A refusal of an optional resource can be believed now, and Pods may be waiting for that.
  if (!was_up && ServerIsUp()) {
    for (Feed* each : All()) {
      if (each != nodes_.get() && each != features_.get()) each->watch.loop().Nudge();
    }
  }
  return rest;
}

bool Feeds::SaveRequirementLists() {
  absl::Status status;
  for (const std::unique_ptr<Feed>& feed : requirement_feeds_) {
    status.Update(feed->requirements().Save());
  }
  if (saving_failures_.IsNewFailure(status)) {
    Log(LogLevel::kWarning, "cannot save the list of requirements", {{"error", status.message()}});
  }
  return status.ok();
}

}  // namespace nodefit::cluster
