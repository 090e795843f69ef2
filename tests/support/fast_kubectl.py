"""Does `kubectl get` in this process. kubectl takes 0.1 s to start, and the lab tests poll thousands of times."""

import base64
import contextlib
import functools
import http.client
import json
from urllib.parse import urlencode, urlsplit

import yaml

from hostward.kube.tls import tls_context

_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


class NeedsKubectl(Exception):
    """The arguments are not supported here, or the server's answer is unusual. The caller runs real kubectl."""


def get(kubeconfig, *words):
    """Return the parsed output of `kubectl get WORDS --ignore-not-found -o json`, for one kind and at most one name."""
    try:
        return _server(kubeconfig.read_bytes()).get(*_parse(map(str, words)))
    except (OSError, http.client.HTTPException) as error:
        raise NeedsKubectl from error


def _parse(words):
    names, namespace, query = [], "default", {}
    for word in words:
        if word == "-n":
            namespace = next(words)
        elif word == "-A":
            namespace = ""
        elif word == "-l":
            query["labelSelector"] = next(words)
        elif word.startswith("--field-selector="):
            query["fieldSelector"] = word.partition("=")[2]
        elif word.startswith("-") or "/" in word:
            raise NeedsKubectl
        else:
            names.append(word)
    if len(names) not in (1, 2):
        raise NeedsKubectl
    return names[0], "".join(names[1:]), namespace, query


class _Server:
    def __init__(self, kubeconfig):
        config = yaml.safe_load(kubeconfig)
        (cluster,), (user,) = [each["cluster"] for each in config["clusters"]], [u["user"] for u in config["users"]]
        keys = cluster["certificate-authority-data"], user["client-certificate-data"], user["client-key-data"]
        self._address, self._tls = urlsplit(cluster["server"]).netloc, tls_context(*map(base64.b64decode, keys))
        self._kinds = {}

    def get(self, word, name, namespace, query):
        if word not in self._kinds:
            self._discover()
        if word not in self._kinds:
            raise NeedsKubectl
        api_version, resource = self._kinds[word]
        root = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
        scope = f"/namespaces/{namespace}" if namespace and resource["scope"] == "Namespaced" else ""
        found = self._ask(f"{root}{scope}/{resource['resource']}/{name}".rstrip("/") + f"?{urlencode(query)}")
        items = [found] if name and found else (found or {}).get("items")
        for item in items or ():
            item |= {"apiVersion": api_version, "kind": resource["responseKind"]["kind"]}
            item["metadata"].pop("managedFields", None)
        return found if name else {"apiVersion": "v1", "kind": "List", "items": items} if items else None

    def _discover(self):
        """Read the API's kinds. As in kubectl, the first of two kinds with the same name wins."""
        for group in (each for path in ("/api", "/apis") for each in self._ask(path, _DISCOVERY)["items"]):
            version = group["versions"][0]
            api_version = "/".join(filter(None, (group["metadata"].get("name"), version["version"])))
            for each in version.get("resources", ()):
                for word in each["resource"], each["singularResource"]:
                    self._kinds.setdefault(word, (api_version, each))

    def _ask(self, path, accept="application/json"):
        """Return the parsed answer to a GET, or None if there is no such object."""
        with contextlib.closing(
            http.client.HTTPSConnection(self._address, context=self._tls, timeout=60)
        ) as connection:
            connection.request("GET", path, headers={"Accept": accept})
            answer = connection.getresponse()
            body = answer.read()
        if answer.status == 200:
            return json.loads(body)
        if answer.status == 404 and body.startswith(b"{") and json.loads(body).get("details", {}).get("name"):
            return None
        raise NeedsKubectl


_server = functools.cache(_Server)
