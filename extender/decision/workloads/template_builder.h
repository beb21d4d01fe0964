#pragma once

// What the readers of the different kinds of workload share.

#include <cstddef>
#include <string>
#include <utility>

#include "extender/decision/workloads/templates.h"

namespace nodefit::workloads {

class TemplateBuilder {
 public:
  TemplateBuilder(const doc::Value& object, size_t limit) : object_(object), limit_(limit) {}

  const doc::Value& object() const { return object_; }

  // Whether another template may be added. The first time that none may, it notes an omission.
  bool HasRoomAt(doc::Place place);
  // Adds a template, or an omission if it is malformed.
  void Add(std::string path, const doc::Value& metadata, const doc::Value& spec,
           bool on_every_node = false);
  void Omit(doc::Place place, std::string cause) {
    result_.omissions.push_back({place, std::move(cause)});
  }

  Templates Finish() && { return std::move(result_); }

 private:
  const doc::Value& object_;
  const size_t limit_;
  size_t attempts_ = 0;
  Templates result_;
};

// `value` if it is a map, and otherwise an empty one.
doc::Value AsMap(const doc::Value& value);
// `value` if it is a list, and otherwise an empty one.
doc::Value AsList(const doc::Value& value);
// The members of both maps. Those of `over` win.
doc::Value Overlaid(const doc::Value& under, const doc::Value& over);
// The items of both lists.
doc::Value Joined(const doc::Value& first, const doc::Value& second);

// Each returns false, and adds nothing, unless the object is of a kind that it knows.
bool ReadArgoWorkflow(TemplateBuilder& builder);
bool ReadSparkApplication(TemplateBuilder& builder);

}  // namespace nodefit::workloads
