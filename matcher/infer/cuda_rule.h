#pragma once

// The language of NVIDIA_REQUIRE_* variables. The value
//
//   cuda>=12.4 brand=tesla,driver>=535,driver<536
//
// has two alternatives, with a space between them. The second has three terms, which must all hold.

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace nodefit::matcher {

// What a node's labels say of its GPUs, as numbers between dots. Empty means unknown.
struct GpuFacts {
  absl::string_view cuda;    // The highest CUDA version that its driver supports.
  absl::string_view driver;  // The driver's own version.
  absl::string_view arch;    // The compute capability.
};

// One variable's value. It points into that text. Thread-safe: immutable.
class CudaRule {
 public:
  enum class Answer : uint8_t {
    kHolds,
    kFails,
    kDependsOnBrand,  // No label gives the brand.
    kUnknown,         // It depends on a label that the node lacks.
    kInvalid,         // Evaluation may reach a term that NVIDIA's runtime cannot read.
  };

  // How a node falls short, for a reason: it has "CUDA 11.8" where the rule needs "12".
  struct Gap {
    std::string has;
    std::string needs;
  };

  explicit CudaRule(absl::string_view value);

  // What NVIDIA's runtime answers in its legacy mode.
  Answer Judge(const GpuFacts& gpu) const { return Evaluate(gpu, Precision::kExact); }
  // REQUIRES: Judge() gives kFails.
  Gap ExactGap(const GpuFacts& gpu) const;

  // Whether the rule fails even with each `cuda>=X.Y` cut to `cuda>=X`, and the node's CUDA is
  // below such an X. Within one major version a program usually runs on an older driver.
  bool HasMajorGap(const GpuFacts& gpu) const;
  // REQUIRES: HasMajorGap().
  Gap MajorGap(const GpuFacts& gpu) const;
  // The X of the first `cuda>=X.Y`; empty if there is none, and so never a major gap.
  absl::string_view MajorFloor() const;

  // The first term that cannot be read; empty if there is none.
  absl::string_view FirstBadTerm() const;
  // Such as "cuda>=12.4 or 30 other alternatives", safe to print.
  std::string Summary() const;
  size_t term_count() const { return terms_.size(); }

 private:
  enum class Key : uint8_t { kCuda, kDriver, kArch, kBrand, kBad };
  enum class Precision : uint8_t { kExact, kMajorCuda };

  struct Term {
    static Term Parse(absl::string_view text, size_t alternative);

    bool is_cuda_floor() const { return key == Key::kCuda && (op == ">=" || op == ">"); }
    absl::string_view major() const { return value.substr(0, value.find('.')); }
    absl::string_view FactOf(const GpuFacts& gpu) const;
    Answer Judge(const GpuFacts& gpu, Precision precision) const;

    size_t alternative;
    absl::string_view text;
    Key key = Key::kBad;
    absl::string_view op;
    absl::string_view value;
  };

  Answer Evaluate(const GpuFacts& gpu, Precision precision) const;
  const Term* FirstFailing(const GpuFacts& gpu, Precision precision) const;

  std::vector<Term> terms_;
};

// Whether `text` is numbers between dots, as a term's version must be.
bool IsDottedVersion(absl::string_view text);

}  // namespace nodefit::matcher
