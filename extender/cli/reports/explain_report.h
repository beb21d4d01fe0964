#pragma once

#include <map>
#include <string>
#include <vector>

#include "extender/cli/reports/node_findings.h"
#include "extender/cli/reports/palette.h"
#include "extender/cli/reports/subjects.h"
#include "extender/decision/workloads/assessment.h"
#include "matcher/doc/writer.h"

namespace nodefit::reports {

// One of the `needs` in JSON output.
doc::Value NeedAsValue(const matcher::Need& need);

// One subject's verdict, node by node. It keeps references to its arguments.
class ExplainReport {
 public:
  ExplainReport(const Subject& subject, const decision::Pod& pod,
                const decision::Decision& decision, const cluster::View& view);

  const workloads::Assessment& assessment() const { return assessment_; }
  // Whether the Pod has a node that fits and is eligible. For a DaemonSet, whether every eligible
  // node fits.
  bool placeable() const;

  // Writes its members into the map that is open.
  void Write(doc::Writer& writer) const;
  // Alike nodes are grouped. `wide` adds a line for each node, and leaves no group out.
  std::string AsText(bool wide, const Palette& palette) const;

 private:
  struct Row {
    const matcher::Node* node;
    const NodeFinding* finding;
    bool eligible;
  };
  struct PoolCounts {
    int64_t nodes = 0;
    int64_t fitting = 0;
    int64_t homes = 0;
  };

  std::map<std::string, PoolCounts> CountByPool() const;
  doc::Value RowAsValue(const Row& row) const;
  // What a person should know before relying on the verdict, each a sentence without its stop.
  std::vector<std::string> Warnings() const;

  // These are in explain_text.cc.
  std::string Headline(const Palette& palette) const;
  std::string PoolTable() const;
  std::string NodeTable() const;
  std::string Groups(bool all, const Palette& palette) const;
  std::string Exclusions(const Palette& palette) const;

  const Subject& subject_;
  const decision::Pod& pod_;
  const decision::Decision& decision_;
  const cluster::View& view_;
  const workloads::Assessment assessment_;
  NodeFindings findings_;
  std::vector<Row> rows_;  // In order of name.
};

}  // namespace nodefit::reports
