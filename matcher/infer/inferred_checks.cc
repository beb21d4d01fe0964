#include "matcher/infer/inferred_checks.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "matcher/base/text.h"
#include "matcher/features/names.h"
#include "matcher/features/x86_levels.h"
#include "matcher/infer/cuda_rule.h"
#include "matcher/infer/node_facts.h"
#include "matcher/needs/checks.h"

namespace nodefit::matcher {
namespace {

Outcome FallsShort(absl::string_view has, absl::string_view evidence, absl::string_view needs) {
  return {.reason = Reason::kInferred,
          .text = absl::StrCat("have ", has, ", but ", evidence),
          .demand = absl::StrCat("needs ", needs)};
}

class CudaRequirement : public Check {
 public:
  CudaRequirement(std::vector<CudaDemand> demands, CudaTest test)
      : demands_(std::move(demands)), test_(test) {}

  std::string Key() const override {
    std::string key = absl::StrCat("cuda ", kCudaTestNames[static_cast<size_t>(test_)]);
    for (const auto& [variable, value, set_by_pod] : demands_) {
      absl::StrAppend(&key, set_by_pod ? " pod " : " ", variable.size(), ":", variable, "=",
                      value.size(), ":", value);
    }
    return key;
  }

  std::string Describe() const override {
    return absl::StrJoin(demands_, " and ", [this](std::string* out, const CudaDemand& demand) {
      const CudaRule rule(demand.value);
      absl::StrAppend(
          out,
          test_ == CudaTest::kMajorGap ? "CUDA " + Printable(rule.MajorFloor()) : rule.Summary(),
          " (", Printable(demand.variable), ")");
    });
  }

  doc::Value ToValue() const override {
    doc::Value demands = doc::Value::List();
    for (const auto& [variable, value, set_by_pod] : demands_) {
      demands.Append(doc::Value::Map()
                         .SetText("variable", variable)
                         .SetText("value", value)
                         .Set("setByPod", doc::Value::Bool(set_by_pod)));
    }
    return CheckOfKind("cuda")
        .SetText("test", kCudaTestNames[static_cast<size_t>(test_)])
        .Set("demands", std::move(demands));
  }

  std::vector<std::string> Features() const override { return {std::string(kGpuFeature)}; }

  Outcome Evaluate(Inputs inputs, WorkMeter& meter, TermMemo& /*memo*/) const override {
    // Such a node is inside a window of the image's forward-compatibility libraries, which only
    // some brands of card may use.
    constexpr double kPreferenceIfBrandDecides = 0.75;
    constexpr size_t kStepsPerCudaTerm = 8;
    const GpuFacts gpu = GpuFactsOf(inputs[0]);
    Outcome outcome{.fits = true};
    for (const CudaDemand& demand : demands_) {
      const CudaRule rule(demand.value);
      meter.Spend(kStepsPerCudaTerm * rule.term_count());
      if (test_ == CudaTest::kMajorGap) {
        if (rule.HasMajorGap(gpu)) return Unmet(demand, rule.MajorGap(gpu));
        continue;
      }
      const CudaRule::Answer answer = rule.Judge(gpu);
      if (answer == CudaRule::Answer::kFails) return Unmet(demand, rule.ExactGap(gpu));
      if (answer == CudaRule::Answer::kDependsOnBrand && test_ == CudaTest::kScore) {
        outcome.preference = kPreferenceIfBrandDecides;
      }
    }
    return outcome;
  }

 private:
  static Outcome Unmet(const CudaDemand& demand, const CudaRule::Gap& gap) {
    const std::string name = Printable(demand.variable);
    return FallsShort(gap.has, demand.set_by_pod ? "the Pod's " + name + " for" : name + " of",
                      gap.needs);
  }

  std::vector<CudaDemand> demands_;
  CudaTest test_;
};

class X86LevelRequirement : public Check {
 public:
  X86LevelRequirement(int level, std::string evidence)
      : level_(level), evidence_(std::move(evidence)) {}

  std::string Key() const override { return Describe(); }
  std::string Describe() const override {
    return absl::StrCat("x86-64-v", level_, " (", evidence_, ")");
  }
  doc::Value ToValue() const override {
    return CheckOfKind("x86Level")
        .Set("level", doc::Value::Integer(level_))
        .SetText("evidence", evidence_);
  }
  std::vector<std::string> Features() const override { return {std::string(kCpuFlags)}; }

  Outcome Evaluate(Inputs inputs, WorkMeter& /*meter*/, TermMemo& /*memo*/) const override {
    if (inputs[0] == nullptr || inputs[0] == Feature::Unknown()) return {.fits = true};
    int has = kHighestX86Level;
    while (has > 0 && !inputs[0]->flags().IndexOf(X86LevelName(has))) --has;
    // Every x86-64 CPU has level 1, so a list of flags that lacks it is incomplete.
    if (has == 0 || has >= level_) return {.fits = true};
    return FallsShort(absl::StrCat("an x86-64-v", has, " CPU"), evidence_ + " of",
                      absl::StrCat("x86-64-v", level_));
  }

 private:
  int level_;
  std::string evidence_;
};

class WindowsBuildRequirement : public Check {
 public:
  explicit WindowsBuildRequirement(std::vector<Platform> builds) : builds_(std::move(builds)) {}

  std::string Key() const override { return Describe(); }
  std::string Describe() const override { return "Windows build " + Builds(); }
  doc::Value ToValue() const override {
    doc::Value names = doc::Value::List();
    for (const Platform& build : builds_) names.Append(doc::Value::String(build.ToString()));
    return CheckOfKind("windowsBuild").Set("builds", std::move(names));
  }
  std::vector<std::string> Features() const override { return {std::string(kPlatformFeature)}; }

  Outcome Evaluate(Inputs inputs, WorkMeter& /*meter*/, TermMemo& /*memo*/) const override {
    const Platform node = PlatformOf(*inputs[0]);
    const auto runs = [&](const Platform& build) { return node.RunsWindowsBuildOf(build); };
    if (std::any_of(builds_.begin(), builds_.end(), runs)) return {.fits = true};
    return FallsShort("Windows build " + node.WindowsBuild(), "os.version of", Builds());
  }

 private:
  std::string Builds() const {
    return absl::StrJoin(builds_, " or ", [](std::string* out, const Platform& build) {
      out->append(build.WindowsBuild());
    });
  }

  std::vector<Platform> builds_;
};

class RuntimeRequirement : public Check {
 public:
  RuntimeRequirement(std::string ability, std::string field, bool any_handler)
      : ability_(std::move(ability)), field_(std::move(field)), any_handler_(any_handler) {}

  std::string Key() const override {
    return absl::StrCat("runtime ", ability_, any_handler_ ? " any" : " default");
  }
  std::string Describe() const override {
    return absl::StrCat("a container runtime with ", ability_, " (", field_, ")");
  }
  doc::Value ToValue() const override {
    return CheckOfKind("runtime")
        .SetText("ability", ability_)
        .SetText("field", field_)
        .Set("anyHandler", doc::Value::Bool(any_handler_));
  }
  std::vector<std::string> Features() const override { return {std::string(kRuntimeHandlers)}; }

  Outcome Evaluate(Inputs inputs, WorkMeter& /*meter*/, TermMemo& /*memo*/) const override {
    if (inputs[0] == nullptr) return {.fits = true};
    bool may_have_it = false;
    for (size_t i = 0; i < inputs[0]->instance_count(); ++i) {
      const Feature::Elements handler = inputs[0]->instance(i);
      const bool lacks_it = handler.Get(ability_) == "false";
      // The handler without a name is the one for Pods without a RuntimeClass.
      if (!any_handler_ && handler.Get("name").empty()) {
        may_have_it = !lacks_it;
        break;
      }
      may_have_it |= !lacks_it;
    }
    if (may_have_it) return {.fits = true};
    return {.reason = Reason::kInferred, .text = "lack " + Describe()};
  }

 private:
  std::string ability_;
  std::string field_;
  bool any_handler_;
};

}  // namespace

CheckPtr CudaCheck(std::vector<CudaDemand> demands, CudaTest test) {
  return std::make_shared<CudaRequirement>(std::move(demands), test);
}

CheckPtr X86LevelCheck(int level, std::string evidence) {
  return std::make_shared<X86LevelRequirement>(level, std::move(evidence));
}

CheckPtr WindowsBuildCheck(std::vector<Platform> builds) {
  return std::make_shared<WindowsBuildRequirement>(std::move(builds));
}

CheckPtr RuntimeCheck(std::string ability, std::string field, bool any_handler) {
  return std::make_shared<RuntimeRequirement>(std::move(ability), std::move(field), any_handler);
}

}  // namespace nodefit::matcher
