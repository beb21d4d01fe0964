#include "extender/cli/reports/subjects.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "extender/cli/reports/account_secrets.h"
#include "extender/cli/reports/census.h"
#include "extender/cli/reports/crash_review.h"
#include "extender/cli/reports/live_objects.h"
#include "extender/cli/reports/pod_groups.h"
#include "extender/cluster/requirement_object.h"
#include "extender/decision/pods/workload.h"
#include "extender/decision/workloads/label_selector.h"
#include "extender/decision/workloads/templates.h"
#include "extender/io/system/files.h"
#include "extender/io/system/log.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"
#include "matcher/spec/parse.h"

namespace nodefit::reports {
namespace {

using doc::Value;

void WarnOfStrayAnnotations(const Value& workload, const Value& pod, const std::string& file) {
  for (const Value& annotation : workload["metadata"]["annotations"].members()) {
    if (!absl::StartsWith(annotation.key(), decision::kAnnotationPrefix) ||
        !pod["metadata"]["annotations"][annotation.key()].is_null()) {
      continue;
    }
    Log(LogLevel::kWarning, "an annotation counts only in the Pod template's metadata",
        {{"annotation", annotation.key()}, {"at", doc::Locate(file, annotation.key_place())}});
  }
}

// One call of Subjects::Gather().
class Gatherer {
 public:
  Gatherer(const serve::Options& options, const ExplainQuestion& question)
      : options_(options), question_(question) {}

  absl::StatusOr<Subjects> Gather() && {
    NODEFIT_RETURN_IF_ERROR(CheckUsage());
    NODEFIT_ASSIGN_OR_RETURN(selector_, workloads::LabelSelector::Parse(question_.selector));
    for (const std::string& path : question_.files) NODEFIT_RETURN_IF_ERROR(ReadPath(path));

    NODEFIT_ASSIGN_OR_RETURN(result_.runtime, serve::Runtime::ReadOnce(options_));
    result_.view = *result_.runtime->source().views().Latest();
    if (result_.view.index->node_count() == 0)
      return absl::NotFoundError("the cluster has no Node");
    NODEFIT_RETURN_IF_ERROR(question_.about_workloads() ? AddWorkloads() : AddImages());
    if (question_.spec_file.empty() && result_.view.config->Learns()) LearnFromCrashes();
    return std::move(result_);
  }

 private:
  struct File {
    std::string path;
    std::vector<Value> objects;
  };

  bool names_files() const { return !question_.files.empty(); }

  // Whoever may not list Pods, or has files without any, still gets an answer.
  void LearnFromCrashes() {
    std::set<std::string> namespaces;
    for (const decision::Pod& pod : result_.pods) namespaces.insert(pod.ns);
    if (question_.all_namespaces) namespaces = {""};
    CrashReview crashes;
    for (const std::string& ns : namespaces) {
      result_.runtime->ForEachPod(ns, [&](const Value& pod) { crashes.Add(pod, result_.view); })
          .IgnoreError();
    }
    crashes.Teach(*result_.runtime, result_.view);
  }

  absl::Status CheckUsage() const {
    const bool names_workloads = names_files() || !question_.resources.empty() ||
                                 question_.all_namespaces || !question_.selector.empty() ||
                                 (question_.about_workloads() && !options_.ns.empty());
    if (int{names_workloads} + int{!question_.images.empty()} + int{!question_.spec_file.empty()} !=
        1) {
      return absl::InvalidArgumentError(
          "give exactly one of workloads (TYPE/NAME, -f, -n or -A), --image and --spec");
    }
    if (names_workloads && !question_.tags.empty())
      return absl::InvalidArgumentError("--tags does not go with workloads; annotate the Pod");
    for (const std::string& image : question_.images)
      NODEFIT_RETURN_IF_ERROR(matcher::Reference::Parse(image).status());
    return absl::OkStatus();
  }

  absl::Status ReadPath(const std::string& path) {
    NODEFIT_ASSIGN_OR_RETURN(const std::vector<std::string> paths, FilesAt(path));
    for (const std::string& file : paths) {
      absl::StatusOr<std::vector<Value>> objects = ReadObjectsAt(path, file);
      if (file == path && absl::IsNotFound(objects.status())) return objects.status();
      if (objects.ok()) {
        files_.push_back({file, *std::move(objects)});
      } else {
        result_.unjudged.push_back({"a file", std::string(objects.status().message())});
      }
    }
    return absl::OkStatus();
  }

  std::string DefaultNamespace() const {
    if (!options_.ns.empty()) return options_.ns;
    const kube::ApiClient* api = result_.runtime->api();
    return api == nullptr ? "default" : api->connection().default_namespace;
  }

  absl::Status AddWorkloads() {
    auto in_force = std::make_shared<matcher::RequirementSet>(*result_.view.requirements);
    std::vector<cluster::ClaimObject> claims;
    for (File& file : files_) {
      for (Value& object : file.objects) {
        NODEFIT_RETURN_IF_ERROR(PutInNamespace(file, object));
        if (auto claim = cluster::ClaimObject::FromFile(object))
          claims.push_back(*std::move(claim));
        if (!matcher::IsRequirement(object)) {
          if (selector_.Selects(object)) AddObject(object, file.path);
          continue;
        }
        const auto read = cluster::RequirementObject::FromFile(object, file.path);
        if (!read.problem.empty()) return absl::InvalidArgumentError(read.problem);
        in_force->Put(read.form.requirement);
      }
    }
    result_.view.requirements = std::move(in_force);
    result_.view.gpu_claims.Add(claims);
    if (!question_.resources.empty() || !names_files()) NODEFIT_RETURN_IF_ERROR(AddFromCluster());
    if (!result_.subjects.empty() || !result_.unjudged.empty()) return absl::OkStatus();
    return absl::NotFoundError(
        absl::StrCat(files_.size() == 1 ? files_[0].path + ": " : "",
                     "found no Pod or workload with a list of containers",
                     names_files() ? DescribeSelection("", question_.selector)
                                   : DescribeSelection(options_.ns, question_.selector)));
  }

  absl::Status PutInNamespace(const File& file, Value& object) const {
    if (!object.is_map() || object["kind"].text() == "ClusterImageRequirement")
      return absl::OkStatus();
    const Value& own = object["metadata"]["namespace"];
    if (!own.text().empty() && !options_.ns.empty() && own.text() != options_.ns) {
      return doc::ErrorAt(
          file.path, own.place(),
          absl::StrCat("the namespace is not the one that -n gives, ", Quoted(options_.ns)));
    }
    if (!own.text().empty()) return absl::OkStatus();
    Value metadata = object["metadata"].is_map() ? object["metadata"] : Value::Map();
    object.Set("metadata", metadata.SetText("namespace", DefaultNamespace()));
    return absl::OkStatus();
  }

  absl::Status AddFromCluster() {
    const std::string ns = question_.all_namespaces ? "" : DefaultNamespace();
    const auto add = [this](const Value& object) {
      if (selector_.Selects(object)) AddObject(object, "");
    };
    kube::ApiClient* api = result_.runtime->api();
    if (!question_.resources.empty()) {
      if (api == nullptr) {
        return absl::InvalidArgumentError(absl::StrCat(
            Quoted(question_.resources[0]),
            " is read as TYPE/NAME, which needs a cluster; with --cluster, use -n, -A, "
            "or -f before each file"));
      }
      return ForEachNamedObject(
          *api, ns, question_.resources, add, [this](const absl::Status& failure) {
            result_.unjudged.push_back({"an object", std::string(failure.message())});
          });
    }
    if (api != nullptr) NODEFIT_RETURN_IF_ERROR(ForEachBuiltInWorkload(*api, ns, add));
    PodGroups unseen;
    NODEFIT_RETURN_IF_ERROR(result_.runtime->ForEachPod(ns, [&](const Value& pod) {
      if (decision::HasEnded(pod) || !selector_.Selects(pod)) return;
      if (api == nullptr || !BelongsToBuiltInWorkload(pod)) unseen.Add(pod, result_.view);
    }));
    for (const auto& [kind, pod, example, placement, on_every_node] : unseen.groups())
      Add({kind, TitleOf(kind, pod.name, pod.ns), example, placement, on_every_node}, pod);
    return absl::OkStatus();
  }

  std::string TitleOf(const std::string& kind, const std::string& name,
                      const std::string& ns) const {
    const bool shows_kind = !kind.empty() && (kind != "Pod" || name.empty());
    return Printable(absl::StrCat(question_.all_namespaces ? ns + " " : "", shows_kind ? kind : "",
                                  shows_kind && !name.empty() ? "/" : "", name),
                     600);
  }

  // `file` is empty for an object of the cluster.
  void AddObject(const Value& object, const std::string& file) {
    const Value& metadata = object["metadata"];
    const std::string& kind = object["kind"].text();
    std::string title =
        TitleOf(kind, metadata[metadata["name"].is_null() ? "generateName" : "name"].text(),
                metadata["namespace"].text());
    if (title.empty()) title = file;
    const workloads::Templates templates = workloads::FindTemplates(object);
    for (const auto& [place, cause] : templates.omissions) {
      result_.unjudged.push_back(
          {title, file.empty() ? cause : absl::StrCat(doc::Locate(file, place), ": ", cause)});
    }
    const bool has_several = templates.found.size() + templates.omissions.size() > 1;
    for (const auto& [path, pod, on_every_node] : templates.found) {
      if (!file.empty()) WarnOfStrayAnnotations(object, pod, file);
      decision::Pod read = decision::Pod::From(pod, result_.view);
      read.placement.one_per_node = on_every_node;
      kube::ApiClient* api = result_.runtime->api();
      const bool was_admitted = kind == "Pod" && file.empty();
      if (api != nullptr && !was_admitted && read.pull_secrets.empty() &&
          result_.view.config->MayReadPullSecrets(read.ns)) {
        read.pull_secrets = account_secrets_.Of(read.ns, pod["spec"], *api);
      }
      decision::Placement placement(read.placement);
      Add({kind, title, has_several ? path : "", std::move(placement), on_every_node},
          std::move(read));
    }
  }

  void Add(Subject subject, decision::Pod pod) {
    result_.subjects.push_back(std::move(subject));
    result_.pods.push_back(std::move(pod));
  }

  // An image has no tolerations and no selector, so every node is eligible for it. --spec is a
  // config whose one rule gives every image that spec.
  absl::Status AddImages() {
    auto config = std::make_shared<config::Config>(*result_.view.config);
    config->exempt_namespaces.clear();
    std::vector<std::string> images = question_.images;
    if (const std::string& file = question_.spec_file; !file.empty()) {
      NODEFIT_ASSIGN_OR_RETURN(std::string bytes, ReadFile(file));
      NODEFIT_ASSIGN_OR_RETURN(matcher::Spec spec, matcher::ParseSpec(std::move(bytes), file));
      config->images = {{.match = "*", .spec_file = matcher::ImageNeeds::OfSpec(std::move(spec))}};
      config->check_platform = false;
      result_.view.requirements = std::make_shared<matcher::RequirementSet>();
      images = {file};
    }
    result_.view.config = std::move(config);
    const std::string name = absl::StrJoin(images, ", ");
    Value containers = Value::List();
    for (const std::string& image : images) containers.Append(Value::Map().SetText("image", image));
    const Value metadata =
        Value::Map()
            .SetText("name", name)
            .SetText("namespace", options_.ns)
            .Set("annotations", Value::Map().SetText(decision::kTagsAnnotation,
                                                     absl::StrJoin(question_.tags, ",")));
    const Value pod = Value::Map()
                          .Set("metadata", metadata)
                          .Set("spec", Value::Map().Set("containers", containers));
    decision::Pod read = decision::Pod::From(pod, result_.view);
    read.placement = {};
    Add({.title = Printable(name, 600)}, std::move(read));
    return absl::OkStatus();
  }

  const serve::Options& options_;
  const ExplainQuestion& question_;
  workloads::LabelSelector selector_;
  std::vector<File> files_;
  AccountSecrets account_secrets_;
  Subjects result_;
};

}  // namespace

absl::StatusOr<Subjects> Subjects::Gather(const serve::Options& options,
                                          const ExplainQuestion& question) {
  return Gatherer(options, question).Gather();
}

}  // namespace nodefit::reports
