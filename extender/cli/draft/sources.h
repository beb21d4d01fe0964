#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "extender/cli/draft/image_uses.h"
#include "extender/cli/draft/question.h"
#include "extender/config/config.h"
#include "extender/decision/workloads/label_selector.h"
#include "extender/io/kube/api_client.h"
#include "matcher/doc/value.h"

namespace nodefit::draft {

// Where the images to draft and their pull secrets come from: the command line, files or a cluster.
class Sources {
 public:
  static absl::StatusOr<Sources> Read(const Question& question, const config::Config& config);

  const ImageUses& uses() const { return uses_; }

  // From the files, or else from the cluster. With files, a cluster is asked only if the question
  // names one.
  absl::StatusOr<doc::Value> Secret(const std::string& ns, const std::string& name) const;

  // Whether the cluster whose Pods were listed holds a drafted ImageRequirement of this name.
  bool HasDraftedObject(const std::string& ns, const std::string& name) const {
    return drafted_objects_.contains({ns, name});
  }

 private:
  // What an object without a namespace has in the cluster. REQUIRES: there is one.
  const std::string& OrDefault(const std::string& ns) const {
    return ns.empty() ? api_->connection().default_namespace : ns;
  }
  // Of all namespaces, if `ns` is empty. Only warns if they cannot be listed.
  void ListDraftedObjects(const std::string& ns);
  absl::Status ReadFiles(const std::vector<std::string>& paths,
                         const workloads::LabelSelector& selector, const config::Config& config);

  ImageUses uses_;
  std::map<std::pair<std::string, std::string>, doc::Value> secrets_;  // By namespace and name.
  std::set<std::pair<std::string, std::string>> drafted_objects_;      // Likewise.
  std::unique_ptr<kube::ApiClient> api_;
};

}  // namespace nodefit::draft
