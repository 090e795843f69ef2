"""A client that runs on a lab host, with the agent's Python, and writes to the cluster's API until it is stopped.

Its arguments are a folder with its login, a name, the server, and `kept` or `fresh`. A `kept` client behaves as a
kubelet does: it keeps one connection, and waits ten seconds for an answer. A `fresh` one makes a new connection each
time, and gives that 0.3 s. For each write it prints the time at which that ended, and its result.
"""

import http.client
import itertools
import json
import ssl
import sys
import time


def main(folder, name, server, mode):
    context = ssl.create_default_context(cafile=f"{folder}/ca.crt")
    context.load_cert_chain(f"{folder}/login.pem")
    is_kept = mode == "kept"
    connection = http.client.HTTPSConnection(server, context=context, timeout=10 if is_kept else 0.3)
    for number in itertools.count():
        body = json.dumps({"metadata": {"name": f"{name}-{number}"}})
        result = "unconnected"
        try:
            if connection.sock is None:
                connection.connect()
                connection.sock.settimeout(10 if is_kept else 1)
            result = "broken"
            headers = {"Content-Type": "application/json"}
            connection.request("POST", "/api/v1/namespaces/default/configmaps", body, headers)
            answer = connection.getresponse()
            answer.read()
            result = answer.status
        except (OSError, http.client.HTTPException):
            connection.close()
        print(time.time(), f"{name}-{number}", result, flush=True)
        if not is_kept:
            connection.close()
        time.sleep(0.1)


if __name__ == "__main__":
    main(*sys.argv[1:])
