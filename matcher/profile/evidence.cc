#include "matcher/profile/evidence.h"

#include <algorithm>
#include <cstddef>
#include <utility>

namespace nodefit::profile {

Demands Demands::Both(const Demands& a, const Demands& b) {
  Demands both = a;
  if (both.architecture.empty()) both.architecture = b.architecture;
  both.level = std::max(a.level, b.level);
  both.arm64_atomics |= b.arm64_atomics;
  both.max_page_size = std::min(a.max_page_size, b.max_page_size);
  both.sass.insert(b.sass.begin(), b.sass.end());
  both.ptx.insert(b.ptx.begin(), b.ptx.end());
  both.huge_pages |= b.huge_pages;
  both.rdma |= b.rdma;
  return both;
}

Demands Demands::Shared(const Demands& a, const Demands& b) {
  Demands shared = a.HasGpuCode() && b.HasGpuCode() ? Both(a, b) : Demands();
  shared.architecture = a.architecture == b.architecture ? a.architecture : "";
  shared.level = std::min(a.level, b.level);
  shared.arm64_atomics = a.arm64_atomics && b.arm64_atomics;
  shared.max_page_size = std::max(a.max_page_size, b.max_page_size);
  shared.huge_pages = a.huge_pages && b.huge_pages;
  shared.rdma = a.rdma && b.rdma;
  return shared;
}

Demands Demands::Beyond(const Demands& met) const {
  Demands rest{.arm64_atomics = arm64_atomics && !met.arm64_atomics,
               .huge_pages = huge_pages && !met.huge_pages,
               .rdma = rdma && !met.rdma};
  if (architecture != met.architecture) rest.architecture = architecture;
  if (level > met.level) rest.level = level;
  if (max_page_size < met.max_page_size) rest.max_page_size = max_page_size;
  if (sass != met.sass || ptx != met.ptx) {
    rest.sass = sass;
    rest.ptx = ptx;
  }
  return rest;
}

std::vector<Demands> Demands::Parts() const {
  std::vector<Demands> parts = {{.architecture = architecture},
                                {.level = level},
                                {.arm64_atomics = arm64_atomics},
                                {.max_page_size = max_page_size},
                                {.sass = sass, .ptx = ptx},
                                {.huge_pages = huge_pages},
                                {.rdma = rdma}};
  std::erase(parts, Demands());
  return parts;
}

Demands Findings::DownTo(Strength weakest) const {
  Demands all;
  for (const Evidence& each : evidence) {
    if (each.strength <= weakest) all = Demands::Both(all, each.demands);
  }
  return all;
}

void Findings::Add(Evidence item) {
  if (std::find(evidence.begin(), evidence.end(), item) == evidence.end()) {
    evidence.push_back(std::move(item));
  }
}

void Findings::Note(std::string text) {
  constexpr size_t kMaxNotes = 32;
  if (notes.size() < kMaxNotes && std::find(notes.begin(), notes.end(), text) == notes.end()) {
    notes.push_back(std::move(text));
  }
}

}  // namespace nodefit::profile
