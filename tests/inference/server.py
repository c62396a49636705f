"""A local server that follows TF Serving's REST API and runs a real export."""

import base64
import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import tensorflow as tf


@contextmanager
def serving(saved):
    def encoded(name, tensor):
        values = tensor.numpy().tolist()
        return (
            [{"b64": base64.b64encode(each).decode()} for each in values]
            if name.endswith("_bytes")
            else values
        )

    class Handler(BaseHTTPRequestHandler):
        def answer(self, status, body):
            content = json.dumps(body).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def do_GET(self):
            if self.path == "/v1/models/lungs/metadata":
                self.answer(
                    200,
                    {
                        "metadata": {
                            "signature_def": {"signature_def": {name: {} for name in saved.signatures}}
                        }
                    },
                )
            elif "slow" in self.path:
                time.sleep(1)
            elif "other" in self.path:
                self.answer(200, "hello")
            else:
                self.answer(404, {"error": "Servable not found"})

        def do_POST(self):
            assert self.path == "/v1/models/lungs:predict"
            body = self.rfile.read(int(self.headers["Content-Length"]))
            request = json.loads(
                body, object_hook=lambda item: base64.b64decode(item["b64"]) if "b64" in item else item
            )
            inputs = {name: tf.constant(values) for name, values in request["inputs"].items()}
            outputs = saved.signatures[request["signature_name"]](**inputs)
            self.answer(200, {"outputs": {name: encoded(name, tensor) for name, tensor in outputs.items()}})

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{running.server_port}/v1/models"
        finally:
            running.shutdown()
