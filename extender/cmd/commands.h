#pragma once

#include <array>
#include <memory>

#include "extender/cmd/command.h"

namespace nodefit::cmd {

// Each is defined in the file of its name, or of its group.
std::unique_ptr<Command> NewAudit();
std::unique_ptr<Command> NewDoctor();
std::unique_ptr<Command> NewDraft();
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

struct CommandEntry {
  const char* name;  // "rollout status" is the command `status` in the group `rollout`.
  const char* summary;
  std::unique_ptr<Command> (*create)();  // Null for a group, which comes before its commands.
};

// In the order of the help.
inline constexpr auto kCommands = std::to_array<CommandEntry>({
    {"audit", "List the running Pods whose node does not fit them", NewAudit},
    {"doctor", "Check what a cluster supports, or which fields of a manifest it would drop",
     NewDoctor},
    {"draft", "Write an image's spec from the programs in its layers", NewDraft},
    {"explain", "Show which nodes fit a Pod, image or spec, and why the others do not", NewExplain},
    {"export-features", "Print this machine's features under NFD's names", NewExportFeatures},
    {"inspect", "Show what an image needs, and where each need comes from", NewInspect},
    {"lint", "Find mistakes in compatibility specs", NewLint},
    {"rollout", "Roll declared features out and back", nullptr},
    {"rollout check-rollback", "List what depends on a declared feature, and what would remain",
     NewRolloutCheckRollback},
    {"rollout confirm", "End a pool's isolation, and acknowledge its stale nodes",
     NewRolloutConfirm},
    {"rollout status", "Show each pool's reports, and whether the rollout may go on",
     NewRolloutStatus},
    {"select-image", "Choose or check the machine image of each pool of a Gardener Shoot",
     NewSelectImage},
    {"serve", "Answer kube-scheduler's extender calls", NewServe},
    {"steering", "Look after the labels, gates and taints of steering", nullptr},
    {"steering clean", "Remove the node labels that no Pod or DaemonSet names", NewSteeringClean},
    {"steering release", "Lift nodefit's gates and taints, as when it is down", NewSteeringRelease},
    {"steering status", "Show the needs, labelled nodes and gated Pods", NewSteeringStatus},
    {"validate-node", "Check one machine against an image or spec, without a cluster",
     NewValidateNode},
});

}  // namespace nodefit::cmd
