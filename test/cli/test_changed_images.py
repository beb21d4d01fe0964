"""An image that is changed in a bound Pod meets no scheduler, so the webhook judges it."""

from harness.objects import pod
from harness.serve import PLAIN_IMAGE, write_objects
from harness.webhook import Webhook
from harness.workloads import IMAGE_RULES, RDMA, VFIO, fleet, write_specs


def test_only_the_new_image_must_fit(tmp_path, serve):
    hook = Webhook(tmp_path)
    write_specs(tmp_path)
    nodes = write_objects(tmp_path / "nodes.jsonl", fleet())
    serve("--cluster", nodes, *hook.flags, images=IMAGE_RULES)

    def refusal(old, new, on="net-1"):
        return hook.refusal(pod("p", *new, nodeName=on), pod("p", *old, nodeName=on))

    assert 'node "net-1" does not fit the Pod' in refusal([VFIO], [RDMA])
    assert refusal([VFIO], [RDMA], on="hpc-1") is None
    assert refusal([VFIO], [RDMA], on="") is None
    assert refusal([RDMA, PLAIN_IMAGE], [RDMA, VFIO]) is None
