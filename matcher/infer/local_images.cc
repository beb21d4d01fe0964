#include "matcher/infer/local_images.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <set>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "matcher/base/text.h"
#include "matcher/needs/reference.h"

namespace nodefit::matcher {
namespace {

// The kubelet's defaults. It lists the largest images first.
constexpr size_t kMostImagesReported = 50;
constexpr size_t kMostNamesReported = 5;

// The names themselves would take 10 KB for each node. Two that have the same mark by chance only
// let a node pass. Empty for what is no image's name.
std::string MarkOfImage(absl::string_view name) {
  absl::StatusOr<Reference> reference = Reference::Parse(name);
  if (!reference.ok()) return "";
  // A runtime finds an image that is named with both by its digest.
  if (!reference->digest.empty()) reference->tag.clear();
  return absl::StrCat(
      absl::Hex(static_cast<uint32_t>(absl::HashOf(reference->ToString())), absl::kZeroPad8), " ");
}

class LocalImageRequirement : public Check {
 public:
  explicit LocalImageRequirement(std::string name) : name_(std::move(name)) {}

  std::string Key() const override { return "local " + name_; }
  std::string Describe() const override {
    return absl::StrCat("a copy of ", Printable(name_, 400), " (imagePullPolicy: Never)");
  }
  doc::Value ToValue() const override { return CheckOfKind("localImage").SetText("name", name_); }
  std::vector<std::string> Features() const override { return {std::string(kImagesFeature)}; }

  Outcome Evaluate(Inputs inputs, WorkMeter& /*meter*/, TermMemo& /*memo*/) const override {
    if (inputs[0] == nullptr || inputs[0] == Feature::Unknown()) return {.fits = true};
    const absl::string_view marks = inputs[0]->attributes().Get("marks");
    // CRI-O files an image that was built on the node under localhost, and finds it by a short
    // name.
    for (const std::string& spelling : {name_, "localhost/" + name_}) {
      const std::string mark = MarkOfImage(spelling);
      if (!mark.empty() && absl::StrContains(marks, mark)) return {.fits = true};
    }
    return {.reason = Reason::kInferred,
            .text = "list no such image, but imagePullPolicy: Never for",
            .demand = "needs a copy on the node"};
  }

 private:
  std::string name_;
};

}  // namespace

std::optional<FeatureDraft> ImagesFeatureOf(const doc::Value& images) {
  // A running node has an image, so an empty list shows that the kubelet is set to report none.
  if (images.items().empty() || images.items().size() >= kMostImagesReported) return std::nullopt;
  std::set<std::string> marks;
  for (const doc::Value& image : images.items()) {
    const std::vector<doc::Value>& names = image["names"].items();
    if (names.size() >= kMostNamesReported) return std::nullopt;
    for (const doc::Value& name : names) marks.insert(MarkOfImage(name.text()));
  }
  return FeatureDraft{.name = std::string(kImagesFeature),
                      .attributes = {{{"marks", absl::StrJoin(marks, "")}}}};
}

CheckPtr LocalImageCheck(std::string name) {
  return std::make_shared<LocalImageRequirement>(std::move(name));
}

}  // namespace nodefit::matcher
