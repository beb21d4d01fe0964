apiVersion: nodefit.io/v1alpha1
kind: Config
gardener: {cloudProfileFile: profile.yaml, shootFile: shoot.yaml}
images:
- {match: "registry.example/*", skip: true}  # The example's image does not exist.
