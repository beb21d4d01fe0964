"""The chart's examiner, under its own account, with steering and an unmodified kube-scheduler."""

import contextlib

from harness.examiner import Programs, add_fleet, lured_pod, publish
from harness.serve import metric_sum
from harness.steering import fit_labels, is_gated

pytest_plugins = ["harness.steering"]


def test_a_pod_is_gated_until_its_image_is_read_and_equal_needs_share_a_label(cluster, tmp_path):
    add_fleet(cluster.plane)
    programs = Programs(tmp_path)
    (tmp_path / "examiner").mkdir()
    with contextlib.closing(cluster.release.examiner(tmp_path / "examiner")) as examiner:
        examiner.start()
        examiner.processes["examiner"].wait_until(
            "the Lease", lambda: metric_sum(examiner.metrics(), "nodefit_examiner_leader")
        )
        cluster.start(lookups={"patience": "5m"})
        for name in ("noted", "hinted", "plain"):
            for copy in ("a", "b"):
                built = programs.image(getattr(programs, name))
                image = publish(cluster.scripted, f"{name}:{copy}", built)
                assert is_gated(cluster.api.create(lured_pod(f"{name}-{copy}", image)))
                expected = "old" if name == "plain" else "new"
                assert cluster.api.bound_node(f"{name}-{copy}") == expected
    assert len(fit_labels(cluster.node("new"))) == 2
