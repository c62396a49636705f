"""Where a pipeline's networks run: in this process, or on TF Serving."""

import base64
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import urlsplit

import cv2
import numpy as np
import requests

from tfnodule.errors import InputError
from tfnodule.runs.run import Run

BYTES = "_bytes"
"""TF Serving's REST API sends an output in base64 if its name ends in this."""
CONNECT_TIMEOUT_S = 10
ANSWER_TIMEOUT_S = 120
IMAGES = {"probability": np.uint8, "denoised": np.int16}
"""The outputs that travel as PNG."""

Networks = Callable[..., dict[str, np.ndarray]]
"""A stage and its inputs, to the outputs of its signature."""


def rest_name(run_id: str) -> str:
    """Named by its weights, a stage cannot be mistaken for that of another export."""
    return f"rest_{run_id[:16]}"


class LocalNetworks:
    """Each is loaded when it is first called, and traced once for all sizes."""

    def __init__(self) -> None:
        self._signatures: dict[str, Callable] = {}

    def __call__(self, stage: Run, *inputs: np.ndarray) -> dict[str, np.ndarray]:
        if stage.card.id not in self._signatures:
            from tfnodule.runs.signatures import signature  # A command's main process never needs TensorFlow.

            self._signatures[stage.card.id] = signature(stage.load_network())
        return {name: output.numpy() for name, output in self._signatures[stage.card.id](*inputs).items()}


class ServedNetworks:
    """Through TF Serving's REST API, at a URL such as `http://localhost:8501/v1/models/NAME`."""

    def __init__(self, url: str, *, timeout_s: float = ANSWER_TIMEOUT_S) -> None:
        if urlsplit(url).scheme not in ("http", "https") or "/v1/models/" not in url:
            raise InputError(f"{url}: a server's URL looks like http://localhost:8501/v1/models/NAME")
        self.url, self.timeout_s, self._session = url.rstrip("/"), timeout_s, requests.Session()

    def require(self, stages: Iterable[Run]) -> None:
        """Refuses a server that cannot be reached, or that serves other weights."""
        served = self._ask("/metadata", None, "metadata", "signature_def", "signature_def")
        for stage in stages:
            if rest_name(stage.card.id) not in served:
                raise InputError(
                    f"{self.url}: does not serve the {stage.card.task} stage of {stage.path}; export it again"
                )

    def __call__(self, stage: Run, *inputs: np.ndarray) -> dict[str, np.ndarray]:
        packed = {
            name + BYTES: [{"b64": base64.b64encode(values.tobytes()).decode()}]
            for name, values in zip(("content", "features"), inputs, strict=False)
        }
        request = {
            "signature_name": rest_name(stage.card.id),
            "inputs": packed | {"shape": [inputs[0].shape]},
        }
        outputs = self._ask(":predict", request, "outputs")
        for name, dtype in IMAGES.items():
            if name + BYTES in outputs:
                png = np.frombuffer(base64.b64decode(outputs[name + BYTES][0]["b64"]), np.uint8)
                image = np.asarray(cv2.imdecode(png, cv2.IMREAD_UNCHANGED))
                return {name: image.view(dtype).reshape(outputs["shape"][0])}
        return {name: np.array(values, np.float32) for name, values in outputs.items()}

    def _ask(self, verb: str, request: dict | None, *keys: str) -> Any:
        """The part of the answer that lies under `keys`."""
        timeouts = (min(CONNECT_TIMEOUT_S, self.timeout_s), self.timeout_s)
        try:
            response = self._session.request(
                "POST" if request else "GET", self.url + verb, json=request, timeout=timeouts
            )
        except requests.Timeout:
            raise InputError(f"{self.url}: gave no answer in time") from None
        except requests.RequestException:
            raise InputError(
                f"{self.url}: cannot be reached; is TF Serving running, with this as its REST port?"
            ) from None
        try:
            answer = response.json()
            for key in keys if response.ok else ["error"]:
                answer = answer[key]
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{self.url}: answered with status {response.status_code}, and not as TF Serving does"
            ) from None
        if not response.ok:
            raise InputError(f"{self.url}: answered with status {response.status_code}: {str(answer)[:300]}")
        return answer
