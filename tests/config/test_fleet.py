"""The manifests, the gateway's settings and the Containerfile, held against the real programs."""

import json
import re
import subprocess
from contextlib import closing

import kubernetes_validate
import pytest
import yaml
from harness import BINARY, ENDLESS, ROOT, fetch, run, wait_until
from router import Router

FLEET = ROOT / "config/fleet"
CONTAINERFILE = (FLEET / "Containerfile").read_text()
GATEWAY = yaml.safe_load((FLEET / "gateway/values.yaml").read_text())
MANIFESTS = {
    (manifest["kind"], manifest["metadata"]["name"]): manifest
    for path in [*sorted(FLEET.glob("kubernetes/*")), FLEET / "gateway/network-policy.yaml"]
    for manifest in yaml.safe_load_all(path.read_text())
}
REPLICA_POD = MANIFESTS["Deployment", "coild"]["spec"]["template"]
ROUTER_POD = MANIFESTS["Deployment", "coild-router"]["spec"]["template"]
(REPLICA,), (ROUTER,) = REPLICA_POD["spec"]["containers"], ROUTER_POD["spec"]["containers"]
KEY = "key-from-the-secret"
VARIABLES = {variable["name"]: variable.get("value", KEY) for variable in REPLICA["env"]}
ROUTER_FLAGS = dict(argument.partition("=")[::2] for argument in ROUTER["args"])


def probe(container, kind, url):
    """The status that a probe gets. The kubelet sends no key."""
    request = container[f"{kind}Probe"]["httpGet"]
    assert request["port"] == container["ports"][0]["name"]
    return fetch(url, request["path"])[0]


@pytest.mark.parametrize("version", ["1.32", "1.37"])
@pytest.mark.parametrize("name", MANIFESTS, ids="/".join)
def test_a_manifest_fits_the_schema_of_kubernetes(name, version):
    kubernetes_validate.validate(MANIFESTS[name], version, strict=True)


def test_the_routers_and_the_policies_find_the_replicas():
    labels, port = REPLICA_POD["metadata"]["labels"], REPLICA["ports"][0]["containerPort"]
    assert VARIABLES["COILD_HTTP"].endswith(f":{port}")
    assert dict([ROUTER_FLAGS["--selector"].split("=")]) == labels
    assert ROUTER_FLAGS["--service-discovery-port"] == str(port)
    assert GATEWAY["inferencePool"]["modelServers"]["matchLabels"] == labels
    assert GATEWAY["inferencePool"]["targetPorts"] == [{"number": port}]
    assert MANIFESTS["PodDisruptionBudget", "coild"]["spec"]["selector"]["matchLabels"] == labels
    assert MANIFESTS["NetworkPolicy", "coild"]["spec"]["podSelector"]["matchLabels"] == labels
    service = MANIFESTS["Service", "coild-router"]["spec"]
    assert service["selector"] == ROUTER_POD["metadata"]["labels"]
    assert ROUTER_FLAGS["--port"] == str(ROUTER["ports"][0]["containerPort"])


def test_each_variable_of_a_replica_is_a_setting():
    """The daemon would ignore a misspelt one."""
    settings = json.loads(run("describe", "schema")[1])["properties"]
    assert set(VARIABLES) - {f"COILD_{key.upper()}" for key in settings} == {"COILD_API_KEYS"}


def test_a_replica_needs_its_secret_and_has_time_to_drain():
    assert run("serve", "--check-config", **VARIABLES)[0] == 0
    assert run("serve", "--check-config", **VARIABLES | {"COILD_API_KEYS": ""})[0] == 2
    pause_s = REPLICA["lifecycle"]["preStop"]["sleep"]["seconds"]
    drain_s = int(VARIABLES["COILD_DRAIN_TIMEOUT_MS"]) / 1000
    assert pause_s + drain_s + 2 < REPLICA_POD["spec"]["terminationGracePeriodSeconds"]


def test_the_probes_follow_a_replica_and_its_router(serve, device):
    variables = {name: value for name, value in VARIABLES.items() if name != "COILD_MODEL"}
    daemon = serve(**variables | {"COILD_HTTP": "127.0.0.1:0"})
    url = daemon.addresses(2)[1]
    wait_until(lambda: probe(REPLICA, "startup", url) == 200)
    assert [probe(REPLICA, kind, url) for kind in ("readiness", "liveness")] == [200, 200]
    assert [fetch(url, "/v1/models", key=key)[0] for key in ("", KEY)] == [401, 200]

    # There is no cluster to ask, so the router is told of the replica.
    flags = [flag for flag in ROUTER["args"] if not flag.startswith(("--host", "--service-disc"))]
    with closing(Router(*flags, "--worker-urls", url, key=KEY)) as router:
        router.wait_for_replicas(1)
        kinds = "startup", "readiness", "liveness"
        wait_until(lambda: [probe(ROUTER, kind, router.url) for kind in kinds] == [200] * 3)
        with device.held():
            daemon.connect().send(op="generate", prompt="x", max_tokens=1)
            wait_until(daemon.connect().tasks)
            assert probe(REPLICA, "liveness", url) == 200
            daemon.process.terminate()
            wait_until(lambda: probe(REPLICA, "readiness", url) == 503)
            wait_until(lambda: probe(ROUTER, "readiness", router.url) == 503)
            assert probe(ROUTER, "liveness", router.url) == 200
    assert daemon.wait() == 0


def test_the_gauges_that_the_endpoint_picker_reads_follow_the_load(serve, device):
    extension = GATEWAY["inferenceExtension"]
    config = yaml.safe_load(extension["pluginsCustomConfig"][extension["pluginsConfigFile"]])
    plugins = {plugin["type"]: plugin.get("parameters") for plugin in config["plugins"]}
    (engine,) = plugins["core-metrics-extractor"]["engineConfigs"]
    assert engine["name"] == plugins["core-metrics-extractor"]["defaultEngine"]
    daemon = serve("--http", "127.0.0.1:0", "--max-tasks", 2)

    def gauges():
        text = fetch(daemon.addresses(2)[1], "/metrics")[1]
        names = [engine[f"{kind}Spec"] for kind in ("queuedRequests", "runningRequests", "kvUsage")]
        assert all(f"# TYPE {name} gauge\n" in text for name in names)
        return [float(re.search(rf"^{name} (\S+)$", text, re.MULTILINE)[1]) for name in names]

    assert gauges() == [0, 0, 0]
    with device.held():
        client = daemon.connect()
        for number in range(5):
            client.send(id=number, **ENDLESS | {"n": 1})
        wait_until(lambda: sum(gauges()[:2]) == 5)
        queued, running, usage = gauges()
        assert queued >= 3 and running >= 1 and 0 < usage < 1
        client.close()
    # Blocks that only the prefix cache holds are free for the taking, as they are in vLLM's gauge.
    daemon.connect().ask("generate", prompt="x" * 100, max_tokens=1)
    wait_until(lambda: gauges() == [0, 0, 0])


def test_the_image_installs_every_library_that_the_binary_links():
    def output(*command):
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    stage = CONTAINERFILE.partition(" AS replica\n")[2]
    installed = set(re.search(r"--no-install-recommends(.*?)&&", stage, re.DOTALL)[1].split())
    in_the_base = {"libc6", "libgcc-s1", "libstdc++6"}
    libraries = re.findall(r"NEEDED +(\S+)", output("objdump", "-p", BINARY))
    owners = output("dpkg-query", "--search", *(f"*-linux-gnu/{name}" for name in libraries))
    needed = {line.partition(":")[0] for line in owners.splitlines()}
    assert "ocl-icd-libopencl1" in needed
    assert needed - in_the_base - installed == set()


def test_the_image_has_the_router_that_the_tests_run():
    (pin,) = re.findall(r"smg==\S+", CONTAINERFILE)
    assert pin in (ROOT / "tests/requirements.txt").read_text().split()
