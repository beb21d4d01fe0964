#!/usr/bin/env python3
"""Usage: demo.py [NODEFIT]

Starts `nodefit serve` on the example cluster and calls it as kube-scheduler would. Then explains
an image that has no spec.
"""

import http.client
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from demo_registry import registry

EXAMPLES = Path(__file__).resolve().parent
SOURCE = ["--config", str(EXAMPLES / "config.yaml"), "--cluster", str(EXAMPLES / "cluster")]
NODES = ["cpu-1", "cpu-2", "hpc-1", "telco-1"]
PODS = {
    "web": "has no requirements",
    "dpdk": "needs VFIO, huge pages and an Intel network card",
    "solver": "prefers AVX-512 and makes do with AVX2",
    "restarter": "uses a feature that only newer kubelets declare",
    "trainer": "needs a GPU driver that no node has",
}


def listening_address(server: "subprocess.Popen[str]") -> str:
    for line in server.stderr or []:
        if not line.startswith("{"):
            sys.exit(line)
        if address := json.loads(line).get("address"):
            return str(address)
    sys.exit("nodefit ended before it listened")


def call(connection: http.client.HTTPConnection, verb: str, pod: Any, nodes: list[str]) -> Any:
    connection.request("POST", f"/{verb}", json.dumps({"Pod": pod, "NodeNames": nodes}))
    return json.load(connection.getresponse())


def show(connection: http.client.HTTPConnection, name: str) -> None:
    pod = json.loads((EXAMPLES / "pods" / f"{name}.json").read_text())
    passing = call(connection, "filter", pod, NODES)["NodeNames"]
    scores = {each["Host"]: each["Score"] for each in call(connection, "prioritize", pod, passing)}
    # Reasons are sent only when no node passes, so the others are offered again by themselves.
    rejected = [node for node in NODES if node not in passing]
    reasons = call(connection, "filter", pod, rejected)["FailedAndUnresolvableNodes"]
    print(f"\nPod {name} {PODS[name]}")
    for node in NODES:
        score = f", score {scores[node]}" if node in scores else ""
        print(f"  {node:8} {f'fits{score}' if node in passing else f'no: {reasons[node]}'}")


def show_image_without_spec(nodefit: str) -> None:
    print("\nNobody wrote a spec for this image, but its config asks for CUDA 12.4:\n", flush=True)
    with registry() as host, tempfile.NamedTemporaryFile("w", suffix=".json") as config:
        header = {"apiVersion": "nodefit.io/v1alpha1", "kind": "Config"}
        json.dump({**header, "registries": [{"host": host, "plainHTTP": True}]}, config)
        config.flush()
        container = {"image": f"{host}/llm:3", "resources": {"limits": {"nvidia.com/gpu": 1}}}
        pod = {"kind": "Pod", "metadata": {"name": "llm"}, "spec": {"containers": [container]}}
        source = ["--config", config.name, "--cluster", str(EXAMPLES / "gpu/nodes.yaml")]
        command = [nodefit, "explain", "-f", "-", *source]
        subprocess.run(command, input=json.dumps(pod), text=True, check=True)


def main() -> None:
    nodefit = sys.argv[1] if len(sys.argv) > 1 else "nodefit"
    command = [nodefit, "serve", "--listen", "127.0.0.1:0", *SOURCE]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = listening_address(server)
            print(f"nodefit serves the example cluster on {address}")
            connection = http.client.HTTPConnection(address, timeout=10)
            for name in PODS:
                show(connection, name)
        finally:
            server.terminate()
    print("\nThe same from `nodefit explain`, with what the nodes have instead:\n", flush=True)
    explain = [nodefit, "explain", "-f", str(EXAMPLES / "pods/dpdk.json"), *SOURCE]
    subprocess.run(explain, check=True)
    show_image_without_spec(nodefit)


if __name__ == "__main__":
    main()
