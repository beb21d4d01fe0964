#pragma once

#include <array>
#include <memory>

#include "extender/cli/commands/command.h"

namespace nodefit::cli {

// Each is defined in the file of its name, or of its group.
std::unique_ptr<Command> NewAudit();
std::unique_ptr<Command> NewCompletion();
std::unique_ptr<Command> NewDoctor();
std::unique_ptr<Command> NewDraft();
std::unique_ptr<Command> NewExaminer();
std::unique_ptr<Command> NewExplain();
std::unique_ptr<Command> NewExportFeatures();
std::unique_ptr<Command> NewInspect();
std::unique_ptr<Command> NewLint();
std::unique_ptr<Command> NewRolloutCheckRollback();
std::unique_ptr<Command> NewRolloutConfirm();
std::unique_ptr<Command> NewRolloutStatus();
std::unique_ptr<Command> NewSelectImage();
std::unique_ptr<Command> NewServe();
std::unique_ptr<Command> NewSteeringClean();
std::unique_ptr<Command> NewSteeringRelease();
std::unique_ptr<Command> NewSteeringStatus();
std::unique_ptr<Command> NewValidateNode();
std::unique_ptr<Command> NewVersion();
std::unique_ptr<Command> NewWhatIf();

struct CommandEntry {
  const char* name;  // "rollout status" is the command `status` in the group `rollout`.
  const char* summary;
  std::unique_ptr<Command> (*create)();  // Null for a group, which comes before its commands.
  // For the help: lines of arguments, each after a line that starts with "# " and says what it
  // does.
  const char* examples = "";
};

// In the order of the help.
inline constexpr auto kCommands = std::to_array<CommandEntry>({
    {"audit", "Show the Pods that do not fit, and how well each image is checked", NewAudit,
     "# Check every Pod by the rules of the installed chart\n"
     "audit --served-config nodefit\n"
     "# Fail unless each image of one namespace has a spec or an inferred need\n"
     "audit -n shop --require-coverage\n"},
    {"completion", "Print a script that completes commands and flags in a shell", NewCompletion,
     "# Have every new Bash complete them\n"
     "completion bash > ~/.local/share/bash-completion/completions/nodefit\n"},
    {"doctor", "Check what a cluster supports, or which fields of a manifest it would drop",
     NewDoctor,
     "# Check the cluster, and the rights of nodefit's account\n"
     "doctor --service-account nodefit/nodefit\n"
     "# List the fields that this cluster would silently drop\n"
     "doctor -f manifests/\n"},
    {"draft", "Write an image's spec from the programs in its layers", NewDraft,
     "# Print a spec for one image\n"
     "draft registry.example/solver:2\n"
     "# Cover the images of a namespace\n"
     "draft -n shop | kubectl apply -f -\n"},
    {"examiner", "Read the programs of the images that Pods run, and keep ImageProfiles",
     NewExaminer,
     "# Beside a `serve` with the same config\n"
     "examiner --config config.yaml --cache-dir /var/cache/nodefit\n"},
    {"explain", "Show which nodes fit a workload, image or spec, and why the others do not",
     NewExplain,
     "# Why is this Deployment pending?\n"
     "explain deploy/web -n shop\n"
     "# In CI: fail if some manifest has no node\n"
     "explain -f manifests/ --served-config nodefit\n"
     "# List every node for an image\n"
     "explain --image registry.example/dpdk:1.4 -o wide\n"},
    {"export-features", "Print this machine's features under NFD's names", NewExportFeatures,
     "# Describe a new OS image, for what-if\n"
     "export-features > features.json\n"},
    {"inspect", "Show what an image needs, and where each need comes from", NewInspect,
     "# Include the ImageRequirements of a namespace\n"
     "inspect registry.example/dpdk:1.4 -n shop\n"},
    {"lint", "Find mistakes in specs, ImageRequirements and configs", NewLint,
     "# Check a folder, and fail on warnings too\n"
     "lint --strict specs/\n"},
    {"rollout", "Roll declared features out and back", nullptr},
    {"rollout check-rollback", "List what depends on a declared feature, and what would remain",
     NewRolloutCheckRollback,
     "# Can one pool lose the feature?\n"
     "rollout check-rollback RestartAllContainersOnContainerExits --pool blue\n"},
    {"rollout confirm", "End a pool's isolation, and acknowledge its stale nodes",
     NewRolloutConfirm,
     "# Open a pool again\n"
     "rollout confirm blue -n nodefit\n"},
    {"rollout status", "Show each pool's reports, and whether the rollout may go on",
     NewRolloutStatus,
     "# Judge by the installed chart's config\n"
     "rollout status --served-config nodefit\n"},
    {"select-image", "Choose or check the machine image of each pool of a Gardener Shoot",
     NewSelectImage,
     "# Also show where maintenance could move each pool\n"
     "select-image --cloud-profile profile.yaml --shoot shoot.yaml --upgrade\n"},
    {"serve", "Answer kube-scheduler's extender calls", NewServe,
     "# Serve a scheduler on the same host\n"
     "serve --config config.yaml --listen 127.0.0.1:8888\n"},
    {"steering", "Look after the labels, gates and taints of steering", nullptr},
    {"steering clean", "Remove the node labels that no Pod or DaemonSet names", NewSteeringClean,
     "# After uninstalling\n"
     "steering clean\n"},
    {"steering release", "Lift nodefit's gates and taints, as when it is down", NewSteeringRelease,
     "# Let all gated Pods go, unchecked\n"
     "steering release\n"},
    {"steering status", "Show the needs, labelled nodes and gated Pods", NewSteeringStatus,
     "# For a script\n"
     "steering status -o json\n"},
    {"validate-node", "Check one machine against an image or spec, without a cluster",
     NewValidateNode,
     "# Can this machine run the image?\n"
     "validate-node --image registry.example/dpdk:1.4\n"},
    {"version", "Print nodefit's version", NewVersion,
     "# For a script\n"
     "version -o json\n"},
    {"what-if", "List the workloads that a change to a pool would leave without a node", NewWhatIf,
     "# Can this pool be retired?\n"
     "what-if --remove-pool old-gpu\n"
     "# Can it move to a new OS image, or to machines like another node?\n"
     "what-if --replace-pool workers=features.json\n"
     "what-if --replace-pool workers=canary-1\n"},
});

}  // namespace nodefit::cli
