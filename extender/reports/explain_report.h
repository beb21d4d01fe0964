#pragma once

#include <string>
#include <vector>

#include "extender/policy/decision.h"
#include "matcher/doc/value.h"
#include "matcher/eval/explain.h"

namespace nodefit::reports {

// One of the `needs` in JSON output.
doc::Value NeedAsValue(const matcher::Need& need);

// A decision, spelt out node by node.
class ExplainReport {
 public:
  ExplainReport(const policy::Decision& decision, const cluster::View& view);

  bool some_node_fits() const;
  // The `nodes` list of the JSON output, in order of name.
  doc::Value NodesAsValue() const;
  // The `needs` list of the JSON output.
  const doc::Value& NeedsAsValue() const { return needs_; }
  // The `warnings` list of the JSON output.
  doc::Value WarningsAsValue() const { return doc::Value::Strings(warnings_); }
  // Alike nodes are grouped.
  std::string AsText() const;

 private:
  struct Failure {
    std::string image;
    matcher::Mismatch mismatch;
  };
  struct NodeReport {
    std::string name;
    bool fits;
    int score;
    std::string reason;
    std::string kind;
    std::vector<Failure> failures;
    std::vector<std::string> unmet_preferences;
    std::vector<std::string> capabilities;
    std::string why_no_capabilities;  // Only for an unfit node of a Gardener cluster.
  };

  static std::vector<Failure> FailuresOf(const policy::Decision& decision,
                                         const matcher::Node& node);
  static std::string Details(const NodeReport& node);

  std::vector<NodeReport> nodes_;
  doc::Value needs_ = doc::Value::List();
  std::vector<std::string> warnings_;
  std::string notes_;  // What was not checked, or would not be enforced.
};

}  // namespace nodefit::reports
