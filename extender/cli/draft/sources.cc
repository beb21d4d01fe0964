#include "extender/cli/draft/sources.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "extender/cli/draft/image_draft.h"
#include "extender/cli/reports/account_secrets.h"
#include "extender/decision/workloads/templates.h"
#include "extender/io/http_client/url.h"
#include "extender/io/kube/pods.h"
#include "extender/io/system/files.h"
#include "extender/io/system/log.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/documents.h"
#include "matcher/needs/reference.h"
#include "matcher/needs/requirement.h"

namespace nodefit::draft {

absl::StatusOr<Sources> Sources::Read(const Question& question, const config::Config& config) {
  const bool lists_pods = question.all_namespaces || !question.ns.empty();
  if (int{!question.images.empty()} + int{!question.files.empty()} + int{!question.ns.empty()} +
          int{question.all_namespaces} !=
      1) {
    return absl::InvalidArgumentError("give one of IMAGE, -f, -n and -A");
  }
  NODEFIT_ASSIGN_OR_RETURN(const auto selector, workloads::LabelSelector::Parse(question.selector));
  Sources sources;
  for (const std::string& name : question.images) {
    NODEFIT_ASSIGN_OR_RETURN(const matcher::Reference reference, matcher::Reference::Parse(name));
    sources.uses_.AddImage(reference);
  }
  if (lists_pods || !question.kubeconfig.empty() || !question.context.empty()) {
    NODEFIT_ASSIGN_OR_RETURN(sources.api_,
                             kube::ApiClient::Connect(question.kubeconfig, question.context));
  }
  if (!question.files.empty()) {
    NODEFIT_RETURN_IF_ERROR(sources.ReadFiles(question.files, selector, config));
  }
  if (lists_pods) {
    // Pods that have ended count too: a CronJob will run its command again.
    const absl::Status listed =
        kube::ListPods(*sources.api_, {.ns = question.all_namespaces ? "" : question.ns},
                       [&](const doc::Value& pod) {
                         if (selector.Selects(pod))
                           sources.uses_.AddPod(pod["metadata"]["namespace"].text(), pod["spec"]);
                       });
    NODEFIT_RETURN_IF_ERROR(listed);
    sources.ListDraftedObjects(question.ns);
  }
  return sources;
}

void Sources::ListDraftedObjects(const std::string& ns) {
  const absl::Status listed = api_->List(
      absl::StrCat("/apis/", matcher::kRequirementApiVersion, ns.empty() ? "" : "/namespaces/",
                   net::Escape(ns), "/imagerequirements"),
      [&](const doc::Value& object) {
        const doc::Value& metadata = object["metadata"];
        if (metadata["labels"][kDraftedLabel].is_null()) return;
        drafted_objects_.emplace(metadata["namespace"].text(), metadata["name"].text());
      });
  // NotFound means that the cluster has no such kind yet.
  if (listed.ok() || absl::IsNotFound(listed)) return;
  Log(LogLevel::kWarning, "cannot list ImageRequirements, so outdated drafts may stay in force",
      {{"error", listed.message()}});
}

absl::Status Sources::ReadFiles(const std::vector<std::string>& paths,
                                const workloads::LabelSelector& selector,
                                const config::Config& config) {
  std::vector<doc::Value> pods;
  std::vector<doc::Value> secrets;
  NODEFIT_RETURN_IF_ERROR(
      ForEachObject(paths, [&](const doc::Value& object, const std::string& file) {
        if (object["kind"].text() == "Secret") secrets.push_back(object);
        if (!selector.Selects(object)) return absl::OkStatus();
        workloads::Templates templates = workloads::FindTemplates(object);
        for (workloads::Template& each : templates.found) pods.push_back(std::move(each.pod));
        for (const workloads::Omission& each : templates.omissions) {
          Log(LogLevel::kWarning, "an image is left out",
              {{"at", doc::Locate(file, each.place)}, {"cause", each.cause}});
        }
        return absl::OkStatus();
      }));
  if (pods.empty()) {
    return absl::InvalidArgumentError(absl::StrJoin(paths, ", ") +
                                      ": found no Pod, and no workload with a Pod template");
  }
  // An object without a namespace usually ends up in "default". If others say so outright, they
  // must all share one requirement, since two would have the same name.
  const bool names_default = std::any_of(pods.begin(), pods.end(), [](const doc::Value& pod) {
    return pod["metadata"]["namespace"].text() == "default";
  });
  const auto namespace_of = [&](const doc::Value& object) -> std::string {
    const std::string& ns = object["metadata"]["namespace"].text();
    return ns.empty() && names_default ? "default" : ns;
  };
  reports::AccountSecrets accounts;
  for (const doc::Value& pod : pods) {
    const std::string ns = namespace_of(pod);
    std::vector<std::string> of_account;
    if (api_ != nullptr && pod["spec"]["imagePullSecrets"].items().empty() &&
        config.MayReadPullSecrets(ns))
      of_account = accounts.Of(OrDefault(ns), pod["spec"], *api_);
    uses_.AddPod(ns, pod["spec"], of_account);
  }
  for (const doc::Value& secret : secrets) {
    secrets_[{namespace_of(secret), secret["metadata"]["name"].text()}] = secret;
  }
  return absl::OkStatus();
}

absl::StatusOr<doc::Value> Sources::Secret(const std::string& ns, const std::string& name) const {
  if (const auto found = secrets_.find({ns, name}); found != secrets_.end()) return found->second;
  if (api_ == nullptr) {
    return absl::NotFoundError(
        "it is not in the files; --kubeconfig or --context reads it from a cluster");
  }
  return api_->Get(kube::CorePath(OrDefault(ns), "secrets", name));
}

}  // namespace nodefit::draft
