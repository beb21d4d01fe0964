#include "matcher/gardener/selection.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "matcher/base/text.h"

namespace nodefit::matcher {
namespace {

using Versions = std::vector<const ImageVersion*>;

// Null if there is none, with `error` saying so.
template <typename T>
const T* FindNamed(const std::vector<T>& all, absl::string_view what, const std::string& name,
                   std::string& error) {
  std::vector<absl::string_view> names;
  for (const T& each : all) {
    if (each.name == name) return &each;
    names.emplace_back(each.name);
  }
  error =
      absl::StrCat("the CloudProfile has no ", what, " ", Quoted(name), "; ", Suggest(name, names));
  return nullptr;
}

const ImageVersion* FindVersion(const MachineImage& image, const std::string& text) {
  const auto found = std::find_if(image.versions.begin(), image.versions.end(),
                                  [&](const ImageVersion& each) { return each.text == text; });
  return found != image.versions.end() ? &*found : nullptr;
}

Versions NewestFirst(const MachineImage& image) {
  Versions versions;
  for (const ImageVersion& version : image.versions) versions.push_back(&version);
  std::stable_sort(versions.begin(), versions.end(),
                   [](const auto* a, const auto* b) { return a->version > b->version; });
  return versions;
}

// One choice for one pool. Each step returns false or null once the result has its error.
class Selector {
 public:
  Selector(const CloudProfile& profile, const WorkerPool& pool, absl::Time now, bool running)
      : profile_(profile), pool_(pool), now_(now), running_(running) {}

  Selection Select() && {
    result_.image = pool_.image;
    result_.version = pool_.version;
    if (const MachineImage* image = FindMachine() ? FindImage() : nullptr) SelectVersion(*image);
    return std::move(result_);
  }

  Selection Upgrade(const Selection& current) && {
    result_.image = current.image;
    const std::optional<SemVer> from = SemVer::Parse(current.version);
    // A partial version that defaulting could not complete is nowhere to start from.
    const MachineImage* image = from && FindMachine() ? FindImage() : nullptr;
    if (image == nullptr) return {};
    const ImageVersion* listed = FindVersion(*image, current.version);
    if (listed == nullptr && from->core.given < 3) return {};
    UpgradeVersion(*image, *from,
                   listed == nullptr || listed->ClassificationAt(now_) == Classification::kExpired);
    return std::move(result_);
  }

 private:
  const CapabilityDefinitions& definitions() const { return profile_.definitions; }

  bool FindMachine() {
    type_ = FindNamed(profile_.machine_types, "machine type", pool_.machine_type, result_.error);
    if (type_ == nullptr) return false;
    if (!type_->usable && !running_) {
      result_.error = absl::StrCat("machine type ", type_->name, " is marked as not usable");
      return false;
    }
    const std::vector<std::string>& of_type =
        ValuesOf(type_->capabilities, *FindDefinition(definitions(), kArchitecture));
    architecture_ = pool_.architecture;
    if (architecture_.empty())
      architecture_ = of_type.size() == 1 ? of_type[0] : kDefaultArchitecture;
    requirements_ = RequirementsOf(pool_);
    requirements_[kArchitecture] = {architecture_};
    if (const auto* conflict = FirstConflict(type_->capabilities, requirements_, definitions())) {
      result_.error =
          absl::StrCat(conflict->name, ": machine type ", type_->name, " has ",
                       DescribeValues(ValuesOf(type_->capabilities, *conflict)),
                       ", the pool needs ", DescribeValues(ValuesOf(requirements_, *conflict)));
      return false;
    }
    machine_ = Shared(type_->capabilities, requirements_, definitions());
    return true;
  }

  // As in Gardener, the first image that looks close is taken even if none of its versions fits.
  const MachineImage* FindImage() {
    if (!result_.image.empty()) {
      return FindNamed(profile_.images, "image", result_.image, result_.error);
    }
    const Capabilities architecture = {{kArchitecture, {architecture_}}};
    const CapabilityDefinitions only_architecture = {*FindDefinition(definitions(), kArchitecture)};
    for (const MachineImage& image : profile_.images) {
      for (const ImageVersion& version : image.versions) {
        for (const Capabilities& flavor : version.flavors) {
          if (FirstConflict(flavor, architecture, only_architecture) == nullptr ||
              FirstConflict(flavor, machine_, definitions()) == nullptr) {
            result_.image = image.name;
            return &image;
          }
        }
      }
    }
    result_.error = absl::StrCat("architecture: no image has a version for ", architecture_);
    return nullptr;
  }

  // Empty if some flavor is compatible. Flavors of another architecture are named only if the
  // version has no others.
  std::string FlavorConflicts(const ImageVersion& version) const {
    const CapabilityDefinition& architecture = *FindDefinition(definitions(), kArchitecture);
    std::vector<std::string> conflicts;
    for (size_t i = 0; i < version.flavors.size(); ++i) {
      const Capabilities& flavor = version.flavors[i];
      if (!HasValue(ValuesOf(flavor, architecture), architecture_)) continue;
      const CapabilityDefinition* conflict = FirstConflict(flavor, machine_, definitions());
      if (conflict == nullptr) return "";
      conflicts.push_back(absl::StrCat(
          conflict->name, ": flavor ", i, " has ", DescribeValues(ValuesOf(flavor, *conflict)),
          requirements_.contains(conflict->name) ? ", the pool needs " : ", the machine type has ",
          DescribeValues(ValuesOf(machine_, *conflict))));
    }
    if (conflicts.empty()) return absl::StrCat("architecture: not built for ", architecture_);
    return absl::StrJoin(conflicts, "; ");
  }

  // Why the pool cannot have `version`, or empty.
  std::string Objection(const ImageVersion& version) const {
    if (std::string conflicts = FlavorConflicts(version); !conflicts.empty()) return conflicts;
    if (pool_.in_place && !version.supports_in_place) {
      return "inPlaceUpdates: not supported, and the pool updates in place";
    }
    if (running_) return "";
    const Classification state = version.ClassificationAt(now_);
    if (state == Classification::kExpired || state == Classification::kUnavailable) {
      return std::string(ClassificationName(state));
    }
    if (version.kubelet_constraint && pool_.kubelet &&
        !version.kubelet_constraint->Allows(pool_.kubelet->core)) {
      return absl::StrCat("kubeletVersionConstraint: needs ",
                          Printable(version.kubelet_constraint->text()), ", the pool has ",
                          absl::StrJoin(pool_.kubelet->core.numbers, "."));
    }
    const auto cri = std::find_if(version.cris.begin(), version.cris.end(),
                                  [&](const Cri& each) { return each.name == pool_.cri.name; });
    if (cri == version.cris.end()) return "cri: lacks " + Printable(pool_.cri.name);
    for (const std::string& runtime : pool_.cri.runtimes) {
      if (!HasValue(cri->runtimes, runtime)) return "cri: lacks " + Printable(runtime);
    }
    return "";
  }

  // The newest qualifying candidate that is not deprecated, else the newest that is.
  // `from` is the version that the pool would leave, if any.
  const ImageVersion* Newest(const Versions& candidates, const SemVer* from) {
    const ImageVersion* deprecated = nullptr;
    for (const ImageVersion* version : candidates) {
      const Classification state = version->ClassificationAt(now_);
      std::string objection = Objection(*version);
      if (objection.empty() && state == Classification::kPreview) objection = "preview";
      if (objection.empty() && from != nullptr && pool_.in_place &&
          (!version->least_for_in_place || *version->least_for_in_place > *from)) {
        objection = "inPlaceUpdates: minVersionForUpdate is missing or above the pool's version";
      }
      if (!objection.empty()) {
        result_.rejections.push_back({version->text, std::move(objection)});
      } else if (state != Classification::kDeprecated) {
        return version;
      } else if (deprecated == nullptr) {
        deprecated = version;
      }
    }
    return deprecated;
  }

  void SelectVersion(const MachineImage& image) {
    if (const ImageVersion* named = FindVersion(image, pool_.version)) {
      const std::string objection = Objection(*named);
      if (objection.empty()) return Take(*named);
      result_.error = absl::StrCat(image.name, " ", named->text, " is ruled out: ", objection);
      return;
    }
    const Version prefix = SemVer::Parse(pool_.version).value_or(SemVer()).core;
    Versions candidates = NewestFirst(image);
    std::erase_if(candidates, [&](const ImageVersion* each) {
      return prefix.given == 3 || !SameLeadingNumbers(each->version.core, prefix, prefix.given);
    });
    if (const ImageVersion* version = Newest(candidates, nullptr)) return Take(*version);
    result_.error =
        candidates.empty()
            ? absl::StrCat("the CloudProfile has no version ", pool_.version, " of ", image.name)
            : absl::StrCat("no version of ", image.name, " fits", ListRejections());
  }

  void UpgradeVersion(const MachineImage& image, const SemVer& from, bool forced) {
    const int kept = static_cast<int>(image.update_strategy);
    Versions newer = NewestFirst(image);
    std::erase_if(newer, [&](const ImageVersion* each) { return each->version <= from; });
    // Maintenance stays in the line of versions that the strategy keeps. Only expiry forces it
    // on, to the next line that has something to offer.
    for (Version line = from.core;; line = newer.back()->version.core) {
      const auto start = std::partition_point(newer.begin(), newer.end(), [&](const auto* each) {
        return !SameLeadingNumbers(each->version.core, line, kept);
      });
      if (const ImageVersion* version = Newest({start, newer.end()}, &from)) return Take(*version);
      newer.erase(start, newer.end());
      if (!forced) return;
      if (newer.empty() || !SameLeadingNumbers(newer.back()->version.core, from.core, kept - 1)) {
        break;
      }
    }
    result_.error =
        "the version is expired or withdrawn, and none can follow it" + ListRejections();
  }

  std::string ListRejections() const {
    std::string text;
    for (const auto& [version, reason] : result_.rejections) {
      absl::StrAppend(&text, text.empty() ? ": " : ", ", version, " (", reason, ")");
    }
    return text;
  }

  void Take(const ImageVersion& version) {
    result_.version = version.text;
    const absl::StatusOr<size_t> best = BestFlavor(version.flavors, machine_, definitions());
    if (!best.ok()) {
      result_.error = std::string(best.status().message());
      return;
    }
    if (version.lists_flavors) result_.flavor = *best;
    result_.capabilities = Shared(version.flavors[*best], machine_, definitions());
  }

  const CloudProfile& profile_;
  const WorkerPool& pool_;
  absl::Time now_;
  bool running_;
  const MachineType* type_ = nullptr;
  std::string architecture_;
  Capabilities requirements_;
  Capabilities machine_;  // What the machine type and the requirements share.
  Selection result_;
};

}  // namespace

Selection SelectImage(const CloudProfile& profile, const WorkerPool& pool, absl::Time now) {
  return Selector(profile, pool, now, /*running=*/false).Select();
}

Selection DescribeRunningPool(const CloudProfile& profile, const WorkerPool& pool, absl::Time now) {
  Selection selection = SelectImage(profile, pool, now);
  if (selection.error.empty()) return selection;
  return Selector(profile, pool, now, /*running=*/true).Select();
}

Selection SelectUpgrade(const CloudProfile& profile, const WorkerPool& pool,
                        const Selection& current, absl::Time now) {
  return Selector(profile, pool, now, /*running=*/false).Upgrade(current);
}

}  // namespace nodefit::matcher
