#include "matcher/lessons/exclusion.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "matcher/base/text.h"

namespace nodefit::lessons {
namespace {

using doc::Value;
using Aspect = Exclusion::Aspect;

class ExclusionCheck : public matcher::Check {
 public:
  explicit ExclusionCheck(Exclusion exclusion)
      : exclusion_(std::move(exclusion)),
        key_(absl::StrCat("lesson ", AspectName(), " ", exclusion_.kind->Digest())) {}

  std::string Key() const override { return key_; }
  std::vector<std::string> Features() const override { return Kind::Features(); }

  std::string Describe() const override {
    if (exclusion_.aspect == Aspect::kCpu) return "a CPU with more features";
    return exclusion_.aspect == Aspect::kPlatform
               ? "another platform than " + Printable(exclusion_.kind->platform.ToString())
               : absl::StrCat("other pages than of ", exclusion_.kind->page_size >> 10, " KiB");
  }

  Value ToValue() const override {
    return matcher::CheckOfKind("lesson")
        .SetText("aspect", AspectName())
        .Set("crashedOn", KindAsValue(*exclusion_.kind));
  }

  matcher::Outcome Evaluate(matcher::Inputs inputs, matcher::WorkMeter& /*meter*/,
                            matcher::TermMemo& /*memo*/) const override {
    if (!exclusion_.Covers(Kind::Of(inputs))) return {.fits = true};
    constexpr auto kTexts =
        std::to_array({"have no better CPU than one on which", "are of the platform on which",
                       "have the page size with which"});
    return {.reason = matcher::Reason::kInferred,
            .text = kTexts[static_cast<size_t>(exclusion_.aspect)],
            .demand = "crashed"};
  }

 private:
  const char* AspectName() const {
    return Exclusion::kAspectNames[static_cast<size_t>(exclusion_.aspect)];
  }

  Exclusion exclusion_;
  std::string key_;
};

}  // namespace

bool Exclusion::Covers(const Kind& other) const {
  if (other.platform != kind->platform) return false;
  if (aspect == Aspect::kCpu)
    return !other.flags.empty() && std::ranges::includes(kind->flags, other.flags);
  return aspect == Aspect::kPlatform || other.page_size == kind->page_size;
}

matcher::CheckPtr Exclusion::AsCheck() const { return std::make_shared<ExclusionCheck>(*this); }

Value KindAsValue(const Kind& kind) {
  return Value::Map()
      .SetText("platform", kind.platform.ToString())
      .Set("flags", Value::Strings(kind.flags))
      .Set("pageSize", Value::Integer(kind.page_size));
}

std::optional<Kind> KindFromValue(const Value& value) {
  const auto platform = matcher::Platform::Parse(value["platform"].text(), "");
  if (!platform.ok() || !platform->known()) return std::nullopt;
  Kind kind{*platform, value["flags"].Texts(),
            static_cast<uint32_t>(value["pageSize"].AsInteger().value_or(0))};
  std::ranges::sort(kind.flags);
  return kind;
}

matcher::CheckPtr ExclusionCheckFromValue(const Value& value) {
  const auto aspect = Named<Aspect>(Exclusion::kAspectNames, value["aspect"].text());
  std::optional<Kind> kind = KindFromValue(value["crashedOn"]);
  if (!aspect || !kind) return nullptr;
  return Exclusion{*aspect, std::make_shared<const Kind>(*std::move(kind))}.AsCheck();
}

}  // namespace nodefit::lessons
