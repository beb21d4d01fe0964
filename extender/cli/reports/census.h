#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "extender/decision/workloads/label_selector.h"
#include "extender/decision/workloads/shapes.h"
#include "extender/serve/runtime.h"

namespace nodefit::reports {

// A namespace, and a workload in it such as "Deployment/web".
using WorkloadName = std::pair<std::string, std::string>;

// The Pods that a question about the whole fleet is about: those that have not ended, in the
// namespace of the options if they give one, and with labels that the selector matches.
class Census {
 public:
  struct Member {
    std::string name;  // Empty for a template that has no Pod at the moment.
    std::string workload;
    std::string node;  // Empty while it is pending.
    bool tied_to_node = false;
  };

  static absl::StatusOr<Census> Take(const serve::Options& options, const std::string& selector);

  // Adds the templates of the CronJobs, and of the workloads that are scaled to zero. It adds
  // nothing for --cluster files.
  absl::Status AddDormantWorkloads();

  // Fails if a namespace or a selector was given and selects nothing, since a misspelt one would
  // otherwise pass for a clean result.
  absl::Status CheckSelection() const;

  serve::Runtime& runtime() const { return *runtime_; }
  const cluster::View& view() const { return *view_; }

  // Visits each shape with its decision in view(), once its look-ups have ended.
  using Visitor = absl::FunctionRef<void(const decision::Pod&, const decision::Decision&,
                                         const decision::Placement&, const std::vector<Member>&)>;
  void ForEachShape(Visitor visit) const;

 private:
  void Add(const doc::Value& pod, Member member);

  serve::Options options_;
  std::string selector_text_;
  workloads::LabelSelector selector_;
  std::unique_ptr<serve::Runtime> runtime_;
  cluster::ViewPtr view_;
  workloads::Shapes shapes_;
  std::vector<std::vector<Member>> members_;  // Of each shape.
};

// The flags that narrow a question, as in ` with -n "shop"`. Empty if neither is given.
std::string DescribeSelection(const std::string& ns, const std::string& selector);

// What is not known of the Pod's images, so that no verdict on it can be trusted; or empty.
std::string WhyUnchecked(const decision::PodNeeds& needs);

}  // namespace nodefit::reports
